//! What every client of the hub needs: the link, the fold of its updates, and paged reads.

mod link;
mod mirror;
mod prompts;
mod transcript;
mod upgrade;

pub use link::{Link, Updates};
pub use mirror::{Mirror, News};
pub use prompts::{findings_prompt, output_prompt, reviewer};
pub use transcript::read_items;
pub use upgrade::upgrade_advice;
