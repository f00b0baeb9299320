//! From what agents report to tokens and money. Pure: no wire types and no I/O.

mod amount;
mod budget;
mod meter;
mod prices;
mod since;
mod statement;

pub use amount::{Money, Source, Tokens, Totals, short_count};
pub use budget::{BlindSpot, Budget, Standing};
pub use meter::{Counted, Entry, Meter, Report, Reported};
pub use prices::{Prices, Rates, Service};
pub use since::since;
pub use statement::{
    By, Driven, Group, Line, Outside, Posting, Query, Spender, Statement, Summary, day_start,
};
