//! The whole bill: the ledger, and what the agents' own logs hold beyond it.

use crate::api::{Refusal, request};
use crate::bill::{Bill, Places, Selection};
use crate::config::{Followed, Paths};
use crate::cost::{Driven, Posting, Statement, Summary};
use crate::journal::Journal;
use crate::text::count;

impl From<crate::bill::Error> for Refusal {
    fn from(error: crate::bill::Error) -> Refusal {
        Refusal::Journal(error.to_string())
    }
}

/// Blocks while it reads the logs. `running` is what turns have used that the ledger lacks yet.
pub fn statement(
    request: &request::WholeBill,
    running: &[Posting],
    paths: &Paths,
    config: &Followed,
) -> Result<Statement, Refusal> {
    let request::WholeBill { query, thread, origin } = request;
    let places = Places::of(&origin.env, &origin.folder);
    let bill = Bill::read(&paths.bill(), &places, config.config.prices.clone())?;
    // Read after the logs, this knows of every response in them that was ours.
    let journal = Journal::reader(&paths.journal())?;
    let driven = journal.driven()?;
    let mut summary = Summary::new(query);
    if let Some(mistake) = &config.mistake {
        summary.note(format!("Your own prices may be left out: {mistake}"));
    }
    if query.session.is_some() || thread.is_none() {
        journal.add_ledger(&mut summary, query, running)?;
    }
    let is_of_session = |time: &&Driven| Some(time.session) == query.session;
    let threads = driven.iter().filter(is_of_session).map(|time| time.thread.clone());
    let is_narrowed = query.session.is_some() || thread.is_some();
    let threads = is_narrowed.then(|| threads.chain(thread.clone()).collect());
    bill.add_to(&mut summary, &Selection { since: query.since, threads, driven: &driven })?;
    let untraced = journal.untraced_sessions(query.since)?;
    if untraced > 0 && !is_narrowed && summary.has_outside_spend() {
        summary.note(format!(
            "The spend of {} that release 0.1.0 removed may count twice, since that kept no ids.",
            count(untraced, "session")
        ));
    }
    Ok(summary.finish())
}
