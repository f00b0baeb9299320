//! Moving a session to another definition of its agent. The session becomes the new one's only
//! once that has opened the conversation, so a switch that fails leaves it resumable on the old.

use std::collections::BTreeMap;

use super::Hub;
use super::api::Origin;
use super::session::Session;
use crate::config::Config;
use crate::session::{Control, Level, SessionId};

pub struct Switch {
    pub agent: String,
    pub settings: BTreeMap<String, String>,
}

impl Hub {
    pub(super) fn switch(
        &mut self,
        id: SessionId,
        agent: &str,
        origin: Origin,
    ) -> Result<(), String> {
        let config = Config::load(&origin.config).map_err(|mistake| mistake.to_string())?;
        let (new, paths, room) = (config.agent(agent)?, self.paths.clone(), self.check_room());
        self.with(id, |session, batch| {
            let record = &session.record;
            let old = config.agent(&record.header.agent).ok();
            if old.is_some_and(|old| old.protocol != new.protocol) {
                return Err(format!(
                    "{} speaks another protocol than {}, so it cannot carry this conversation on",
                    new.name, record.header.agent
                ));
            }
            if new.remote && record.history.checkout.is_some() {
                return Err(format!(
                    "{} is remote, and cannot reach this session's worktree",
                    new.name
                ));
            }
            if record.has_history && !record.header.resumable {
                return Err(format!(
                    "{} cannot resume a conversation, so there is none to hand over",
                    record.header.agent
                ));
            }
            if session.switch.is_some()
                || session.is_preparing()
                || session.is_ending() && !record.header.parked
            {
                return Err(format!("Session {id} is still starting, stopping or switching"));
            }
            if !session.is_live() {
                room?;
            }
            // What the old definition chose goes with it. The user's choices stay, and so does the mode.
            let is_own = |(key, value): &(String, String)| {
                key == Control::MODE || old.is_none_or(|old| old.settings.get(key) != Some(value))
            };
            let mut settings: BTreeMap<_, _> =
                record.settings.clone().into_iter().filter(is_own).collect();
            settings
                .extend(new.settings.clone().into_iter().filter(|(key, _)| key != Control::MODE));
            session.switch = Some(Switch { agent: new.name.clone(), settings });
            session.settle_in(origin, &paths).inspect_err(|_| session.switch = None)?;
            (session.record.header.open, session.record.header.activity) =
                (true, Some(format!("switching to {}", new.name)));
            session.withdraw(None, batch);
            session.park(batch);
            Ok(())
        })?
    }
}

impl Session {
    /// The definition that its next process is to have.
    pub fn next_agent(&self) -> &str {
        self.switch.as_ref().map_or(&self.record.header.agent, |switch| &switch.agent)
    }

    pub fn complete_switch(&mut self, thread: &str) {
        let Some(Switch { agent, settings }) = self.switch.take() else { return };
        let header = &self.record.header;
        let forked = self.record.has_history && header.thread.as_deref() != Some(thread);
        let how = if forked { ", in a fork of the conversation" } else { "" };
        self.notice(Level::Info, format!("Switched from {} to {agent}{how}", header.agent));
        self.record.settings = settings;
        (self.record.header.agent, self.record.header.outcome) = (agent, None);
    }
}
