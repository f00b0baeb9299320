//! The fold of the hub's updates: which sessions are on the deck, and which requests are open.

use std::collections::BTreeMap;

use crate::api::{Today, Update};
use crate::session::{
    Approval, ApprovalId, Change, Controls, Header, Outcome, Quota, SessionId, State,
};

const HUB_GONE: &str =
    "The hub has stopped. All that was shown is stored; resume a session to start it again.";
const RESTARTING: &str = "The hub is restarting, and its sessions will be back in a moment.";

#[derive(Default)]
pub struct Mirror {
    headers: BTreeMap<SessionId, Header>,
    /// The session of each open request.
    requests: BTreeMap<ApprovalId, SessionId>,
    today: Today,
    quota: Quota,
    trouble: Option<String>,
    /// Why there is no hub, or soon will be none.
    absence: Option<String>,
    is_attached: bool,
    is_restarting: bool,
}

/// What an update means for whoever shows the sessions.
#[derive(Debug, PartialEq)]
pub enum News {
    /// Any text that the client holds may be stale.
    Reset,
    /// A session has come onto the deck or has changed.
    Session(Box<Header>),
    SessionGone(SessionId),
    /// A request has opened or has a new revision.
    Request(Box<Approval>),
    RequestGone(ApprovalId),
    Controls(SessionId, Controls),
    Changes(SessionId, Vec<Change>),
    Page(SessionId, Vec<Change>),
    /// The user should hear of this, also if they are not looking.
    Alert(String),
}

impl Mirror {
    pub fn quota(&self) -> &Quota {
        &self.quota
    }

    pub fn today(&self) -> &Today {
        &self.today
    }

    /// What is wrong with the hub or its journal.
    pub fn trouble(&self) -> Option<&String> {
        self.absence.as_ref().or(self.trouble.as_ref())
    }

    pub fn is_absent(&self) -> bool {
        self.absence.is_some()
    }

    /// Whether the hub has sent the present state.
    pub fn is_attached(&self) -> bool {
        self.is_attached
    }

    /// Whether the hub has said that another will take its place.
    pub fn is_restarting(&self) -> bool {
        self.is_restarting
    }

    /// The hub that was to come cannot be used, for this reason.
    pub fn give_up_restart(&mut self, cause: String) {
        self.is_restarting = false;
        self.absence = Some(cause);
    }

    pub fn apply(&mut self, update: Update) -> Vec<News> {
        let mut news = Vec::new();
        match update {
            Update::Reset(open) => {
                let gone = self.headers.keys().copied().filter(|id| !open.contains(id));
                for id in gone.collect::<Vec<_>>() {
                    self.remove(id, &mut news);
                }
                self.is_attached = true;
                self.is_restarting = false;
                self.absence = None;
                news.push(News::Reset);
            }
            Update::Header(header) if header.open => self.put(header, &mut news),
            Update::Header(header) => self.remove(header.id, &mut news),
            Update::Removed(session) => self.remove(session, &mut news),
            Update::Approval(approval) => {
                self.requests.insert(approval.id, approval.session);
                news.push(News::Request(approval));
            }
            Update::Controls { session, controls } => news.push(News::Controls(session, controls)),
            Update::Changes { session, changes } => news.push(News::Changes(session, changes)),
            Update::Page { session, changes } => news.push(News::Page(session, changes)),
            Update::Today(today) => self.today = today,
            Update::Quota(quota) => self.quota = quota,
            Update::Trouble(trouble) => self.trouble = trouble,
            Update::Restarting => {
                self.is_restarting = true;
                self.absence = Some(RESTARTING.into());
            }
        }
        news
    }

    /// The hub has gone, and its agents and their requests went with it.
    pub fn disconnect(&mut self) -> Vec<News> {
        let mut news = Vec::new();
        let live = self.headers.values().filter(|header| header.state.is_live());
        for header in live.cloned().collect::<Vec<_>>() {
            let stopped = Header {
                state: State::Stopped,
                turn_started_at: None,
                parked: false,
                activity: None,
                pending: Vec::new(),
                ..header
            };
            self.put(Box::new(stopped), &mut news);
        }
        self.absence = Some(match self.trouble.take() {
            _ if self.is_restarting => RESTARTING.into(),
            Some(cause) => format!("The hub has stopped. {cause}"),
            None => HUB_GONE.into(),
        });
        news
    }

    fn put(&mut self, header: Box<Header>, news: &mut Vec<News>) {
        self.close_requests(header.id, &header.pending, news);
        let before = self.headers.insert(header.id, (*header).clone());
        news.extend(before.and_then(|before| alert(&before, &header)).map(News::Alert));
        news.push(News::Session(header));
    }

    fn remove(&mut self, session: SessionId, news: &mut Vec<News>) {
        self.close_requests(session, &[], news);
        if self.headers.remove(&session).is_some() {
            news.push(News::SessionGone(session));
        }
    }

    fn close_requests(&mut self, session: SessionId, open: &[ApprovalId], news: &mut Vec<News>) {
        let closed = self.requests.extract_if(.., |id, of| *of == session && !open.contains(id));
        news.extend(closed.map(|(id, _)| News::RequestGone(id)));
    }
}

fn alert(before: &Header, after: &Header) -> Option<String> {
    let finished = after.state == State::Idle
        && (before.state == State::Working || after.last_completed_at != before.last_completed_at);
    let what = match (&after.outcome, after.state) {
        _ if after.denied_yet_ran > before.denied_yet_ran => "ran what a deny rule forbids",
        _ if after.pending.last() > before.pending.last() => "needs you",
        _ if after.held.is_some() && before.held.is_none() => "has reached a budget",
        (_, State::Failed) if before.state != State::Failed => "failed",
        (Some(Outcome::Failed(_)), _) if finished => "ended with an error",
        (Some(Outcome::Completed), _) if finished && after.last_words.is_question => {
            "has a question"
        }
        (Some(Outcome::Completed), _) if finished => "is done",
        _ => return None,
    };
    let task = Some(after.title()).filter(|title| *title != after.name);
    Some(format!("{} {what}{}", after.name, task.map(|it| format!(": {it}")).unwrap_or_default()))
}
