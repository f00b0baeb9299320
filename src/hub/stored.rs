//! Sessions from the journal: one that a command names, all of them for a list, and those that
//! the last hub left.

use jiff::Timestamp;

use super::session::{Effects, Lists, Record, Session, Step, record_decision};
use crate::config::Followed;
use crate::journal::{Error, Journal, List, Write};
use crate::session::{Body, Decision, Header, Part, SessionId, ToolStatus};

/// How far back a tool call that never ended is looked for.
const RECENT_ITEMS: u32 = 1024;

fn lists(journal: &Journal, id: SessionId) -> Result<Lists, Error> {
    Ok(Lists {
        queue: journal.list(id, List::QueuedPrompts)?,
        checkpointed_turns: journal.list(id, List::CheckpointedTurns)?,
        unrecorded_turns: journal.list(id, List::UnrecordedTurns)?,
        context_history: journal.list(id, List::ContextHistory)?,
        turn_places: journal.list(id, List::TurnPlaces)?,
    })
}

pub fn load(journal: &Journal, id: SessionId, config: Followed) -> Result<Option<Session>, Error> {
    let Some(record) = journal.session(id)? else { return Ok(None) };
    Ok(Some(Session::restore(record, lists(journal, id)?, config)))
}

/// The header of every session. Only those in memory can be live, and `in_memory` has theirs.
pub fn headers(
    journal: &Journal,
    in_memory: &[Header],
    config: &Followed,
) -> Result<Vec<Header>, Error> {
    let header = |record: Record| {
        let id = record.identity.id;
        if let Ok(index) = in_memory.binary_search_by_key(&id, |header| header.id) {
            return Ok(in_memory[index].clone());
        }
        let lists = Lists { queue: journal.list(id, List::QueuedPrompts)?, ..Lists::default() };
        Ok(Session::restore(record, lists, config.clone()).header())
    };
    journal.sessions(false)?.into_iter().map(header).collect()
}

/// The sessions on the deck. Whatever a hub that died had left open is ended.
pub fn recover(
    journal: &Journal,
    config: &Followed,
    effects: &mut Effects,
) -> Result<Vec<Session>, Error> {
    let now = Timestamp::now();
    for (approval, id, source) in journal.open_approvals()? {
        record_decision(approval, Decision::withdrawn(), &mut Step { id, source, now, effects });
    }
    let mut sessions = Vec::new();
    for record in journal.sessions::<Record>(true)? {
        if record.was_at_work() {
            close_tool_calls(journal, &record, effects)?;
        }
        let lists = lists(journal, record.identity.id)?;
        sessions.push(Session::recover(record, lists, config.clone(), now, effects));
    }
    Ok(sessions)
}

fn close_tool_calls(
    journal: &Journal,
    record: &Record,
    effects: &mut Effects,
) -> Result<(), Error> {
    let session = record.identity.id;
    for mut change in
        journal.unfinished_tools(session, record.items.saturating_sub(RECENT_ITEMS))?
    {
        if let Part::Head(item) = &mut change.part
            && let Body::Tool(tool) = &mut item.body
        {
            if tool.status == ToolStatus::Asking {
                tool.decision = Some(Decision::withdrawn());
            }
            tool.status = ToolStatus::Abandoned;
        }
        effects.writes.push(Write::Part { session, change });
    }
    Ok(())
}
