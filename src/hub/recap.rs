//! A conversation in short, from its transcript, for an agent that does not have it.

use std::ops::Range;

use super::session::{RECAP_TITLE, Recall, preview};
use crate::api::Recollection;
use crate::journal::{Error, Journal};
use crate::session::{
    Body, Change, Item, Part, Position, Prose, SessionId, Tool, ToolKind, ToolStatus,
};

const LEAD: &str = "[This is a recap of our conversation so far, which you do not have yourself. \
    What it says was done has been done. My next message follows it.]";
const END: &str = "[End of the recap.]";
/// The first turn stays, and of the others the latest that fit in this.
const MAX_BYTES: usize = 24 << 10;
const MAX_MESSAGE: usize = 3 << 10;
const MAX_DEEDS: usize = 20;

#[derive(Default)]
struct Exchange {
    prompt: String,
    deeds: Vec<String>,
    reply: String,
}

/// Blocks while it reads the journal.
pub fn read(journal: &Journal, session: SessionId, recall: &Recall) -> Result<Recollection, Error> {
    let (mut inherited, mut exchanges) = (String::new(), Vec::<Exchange>::new());
    for items in &recall.items {
        each_item(journal, session, items.clone(), |item, text| {
            match (item.body, exchanges.last_mut()) {
                (Body::Tool(tool), _) if tool.title == RECAP_TITLE => inherited = text,
                (Body::Prose(Prose::Prompt), _) if item.by.is_none() => {
                    exchanges.push(Exchange { prompt: text, ..Exchange::default() });
                }
                (Body::Prose(Prose::Message), Some(last)) if item.by.is_none() => last.reply = text,
                (Body::Tool(tool), Some(last)) => last.deeds.extend(deed(&tool)),
                _ => {}
            }
        })?;
    }
    let mut prompt = String::new();
    if let Some(first) = recall.prompt_item {
        each_item(journal, session, first..first + 1, |item, text| {
            prompt.extend((item.body == Body::Prose(Prose::Prompt)).then_some(text));
        })?;
    }
    let last_reply = exchanges.last().map(|last| last.reply.clone()).unwrap_or_default();
    Ok(Recollection {
        prompt,
        recap: recap(&inherited, &exchanges),
        last_reply,
        is_marked: recall.is_marked,
    })
}

/// A tool call comes without its output.
fn each_item(
    journal: &Journal,
    session: SessionId,
    items: Range<u32>,
    mut each: impl FnMut(Item, String),
) -> Result<(), Error> {
    let has_text = |item: &Item| match &item.body {
        Body::Tool(tool) => tool.title == RECAP_TITLE,
        body => *body != Body::Prose(Prose::Reasoning),
    };
    let (mut from, mut current) = (Position::head(items.start), None::<(Item, String)>);
    loop {
        let mut page = journal.parts_from(session, from)?;
        page.retain(|change| change.at.item < items.end);
        let Some(last) = page.last().map(|last| last.at) else { break };
        for Change { part, .. } in page {
            match (part, &mut current) {
                (Part::Head(item), _) => {
                    current
                        .replace((*item, String::new()))
                        .into_iter()
                        .for_each(|it| each(it.0, it.1));
                }
                (Part::Text(segment), Some((item, text))) if has_text(item) => {
                    *text += &segment.text
                }
                (Part::Text(_), _) => {}
            }
        }
        let wants_more = current.as_ref().is_some_and(|(item, _)| has_text(item));
        from = if wants_more { last.successor() } else { Position::head(last.item + 1) };
    }
    current.into_iter().for_each(|(item, text)| each(item, text));
    Ok(())
}

fn deed(tool: &Tool) -> Option<String> {
    let paths = Vec::from_iter(tool.diffs.iter().map(|file| file.path.as_str())).join(", ");
    let what = preview(if paths.is_empty() { &tool.title } else { &paths });
    let fate = match (&tool.decision, tool.status) {
        (Some(decision), _) if decision.written.is_some() => format!(" ({})", decision.word()),
        (_, ToolStatus::Done) => String::new(),
        (_, status) => format!(" ({})", status.word()),
    };
    let changes = matches!(tool.kind, ToolKind::Run | ToolKind::Edit | ToolKind::Mcp);
    (changes && !tool.is_users).then(|| format!("- {} {what}{fate}\n", tool.kind.verb()))
}

/// The start and the end of a text that is longer than this.
fn shortened(text: &str, most: usize) -> String {
    let text = text.trim();
    if text.len() <= most {
        return text.into();
    }
    let (start, end) =
        (text.floor_char_boundary(most / 2), text.ceil_char_boundary(text.len() - most / 2));
    format!("{}\n[…]\n{}", &text[..start], &text[end..])
}

impl Exchange {
    fn written(&self) -> String {
        let mut text = format!("I wrote:\n{}\n\n", shortened(&self.prompt, MAX_MESSAGE));
        let skipped = self.deeds.len().saturating_sub(MAX_DEEDS);
        if !self.deeds.is_empty() {
            let earlier =
                if skipped > 0 { format!("- {skipped} earlier calls\n") } else { String::new() };
            text += &format!("The agent did:\n{earlier}{}\n", self.deeds[skipped..].concat());
        }
        if !self.reply.trim().is_empty() {
            text += &format!("The agent answered:\n{}\n\n", shortened(&self.reply, MAX_MESSAGE));
        }
        text
    }
}

fn recap(inherited: &str, exchanges: &[Exchange]) -> String {
    let inherited = inherited.trim().trim_start_matches(LEAD).trim_end_matches(END);
    let mut parts = Vec::from_iter(exchanges.iter().map(Exchange::written));
    if !inherited.trim().is_empty() {
        parts.insert(0, shortened(inherited, MAX_BYTES / 3) + "\n\n");
    }
    let Some((first, rest)) = parts.split_first() else { return String::new() };
    let mut size = first.len();
    let fits = |part: &&String| {
        size += part.len();
        size <= MAX_BYTES
    };
    let left_out = rest.len() - rest.iter().rev().take_while(fits).count();
    let gap = if left_out > 0 {
        format!("[{left_out} exchanges are left out here.]\n\n")
    } else {
        String::new()
    };
    format!("{LEAD}\n\n{first}{gap}{}{END}", rest[left_out..].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_conversation_keeps_its_task_and_its_latest_turns() {
        let exchange = |number| Exchange {
            prompt: format!("prompt {number}."),
            deeds: Vec::new(),
            reply: "é".repeat(10_000),
        };
        let recap = recap("", &Vec::from_iter((1..=100).map(exchange)));
        assert!(recap.len() < MAX_BYTES + 1024, "{} bytes", recap.len());
        assert!(
            recap.contains("prompt 1.") && recap.contains("prompt 100.") && recap.ends_with(END)
        );
        assert!(!recap.contains("prompt 2.") && recap.contains("exchanges are left out"));
    }
}
