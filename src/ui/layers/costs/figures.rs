//! The sums that the cost screen shows. The ledger's come at once, and stand in until the agents'
//! logs have been read.

use std::rc::Rc;
use std::time::{Duration, Instant};

use crate::api::request;
use crate::cost::{Query, Statement, Totals};
use crate::ui::app::{App, Slot};
use crate::ui::look::Look;
use crate::ui::quota;

/// Nothing tells us when a log has grown.
const REREAD: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Figures {
    own: Slot<Statement>,
    whole: Slot<Statement>,
    /// The day's totals when the hub was last asked, so that new spend asks again.
    asked_with: Option<Totals>,
    logs_read_at: Option<Instant>,
}

impl Figures {
    pub fn is_stale(&self, app: &App, reads_logs: bool) -> bool {
        let is_on_its_way = Rc::strong_count(&self.own) > 1 || Rc::strong_count(&self.whole) > 1;
        let is_old = reads_logs && self.logs_read_at.is_none_or(|at| app.now >= at + REREAD);
        !is_on_its_way && (is_old || self.asked_with.as_ref() != Some(&app.hub.today().totals))
    }

    /// With a `thread`, only what that conversation spent outside watchdeck is wanted.
    pub fn ask(&mut self, app: &mut App, query: Query, thread: Option<String>, reads_logs: bool) {
        self.asked_with = Some(app.hub.today().totals.clone());
        if thread.is_none() && !self.has_whole() {
            app.fill(&self.own, request::Spend { query: query.clone() });
        }
        if reads_logs {
            self.logs_read_at = Some(app.now);
            app.fill(&self.whole, request::WholeBill { query, thread, origin: app.origin.clone() });
            quota::ask(app);
        }
    }

    /// Has the screen drawn again in time for the next read.
    pub fn keep_waking(&self, look: &mut Look) {
        if self.logs_read_at.is_some() {
            look.ages_in = Some(look.ages_in.map_or(REREAD, |known| known.min(REREAD)));
        }
    }

    fn has_whole(&self) -> bool {
        matches!(*self.whole.borrow(), Some(Ok(_)))
    }

    pub fn shown(&self) -> Slot<Statement> {
        Rc::clone(if self.has_whole() { &self.whole } else { &self.own })
    }

    /// Why the sums lack the spend outside watchdeck, if it is wanted.
    pub fn lack(&self) -> Option<String> {
        self.logs_read_at?;
        match &*self.whole.borrow() {
            None => Some("Reading the agents' own logs…".into()),
            Some(Err(cause)) => Some(format!("Spend outside watchdeck is left out. {cause}")),
            Some(Ok(_)) => None,
        }
    }
}
