//! Picking up after a hub that died. Its keepers have ended its agents.

use std::time::Instant;

use jiff::Timestamp;
use serde_json::json;

use super::Hub;
use super::session::{Record, Session};
use crate::journal::{self, Write};
use crate::session::{Body, Decision, Level, Outcome, Part, ToolStatus};

/// How far back a tool call that never ended is looked for.
const RECENT_ITEMS: u32 = 1024;

impl Hub {
    pub(super) fn recover(&mut self) -> Result<(), journal::Error> {
        let now = Timestamp::now();
        for (id, session) in self.journal.open_approvals()? {
            self.batch.writes.push(Write::Decided { id, at: now, decision: Decision::withdrawn() });
            self.batch.event(
                session,
                "decision",
                json!({"id": id.to_string(), "decision": "withdrawn", "by": "nobody"}),
            );
        }
        for record in self.journal.sessions::<Record>(true)? {
            let mut session = Session::new(record, true);
            let was_checking = session
                .record
                .header
                .work
                .check
                .as_ref()
                .is_some_and(|check| check.passed.is_none());
            if session.record.header.state.is_live() || was_checking {
                self.close_tool_calls(&session)?;
            }
            if session.record.history.open.is_some() {
                session.watch.company.insert("anyone, while the hub was down,".into());
                if !session.in_turn() {
                    session.seal_turn();
                }
            }
            if session.record.header.state.is_live() {
                let unfinished = session.record.meter.process_ended();
                session.post(unfinished, now, &mut self.batch);
                session.notice(
                    Level::Warning,
                    "The hub ended unexpectedly, which stopped this session",
                );
                session.end_turn(Outcome::Interrupted, now, &mut self.batch);
                let header = &mut session.record.header;
                (header.parked, header.pid, header.activity) = (false, None, None);
            }
            self.sessions.insert(session.id(), session);
        }
        self.flush(Instant::now());
        Ok(())
    }

    fn close_tool_calls(&mut self, session: &Session) -> Result<(), journal::Error> {
        let from = session.record.header.items.saturating_sub(RECENT_ITEMS);
        for mut change in self.journal.unfinished_tools(session.id(), from)? {
            if let Part::Head(item) = &mut change.part
                && let Body::Tool(tool) = &mut item.body
            {
                if tool.status == ToolStatus::Asking {
                    tool.decision = Some(Decision::withdrawn());
                }
                tool.status = ToolStatus::Abandoned;
            }
            self.batch.writes.push(Write::Part { session: session.id(), change });
        }
        Ok(())
    }
}
