//! A whole transcript as Markdown or JSON lines.

use anyhow::Result;

use super::Client;
use super::args::ExportFormat;
use super::output::{print, print_json};
use crate::api::objects::ItemObject;
use crate::client::read_items;
use crate::diff;
use crate::session::{Body, Header, Item, Prose, StepStatus, Unasked};

impl Client {
    pub(super) async fn export(&self, name: &str, format: ExportFormat) -> Result<()> {
        let (hub, header) = self.find(name).await?;
        match format {
            ExportFormat::Jsonl => {
                read_items(&hub, header.id, 0, |id, item, text| {
                    print_json(&ItemObject::new(id, item, text))
                })
                .await
            }
            ExportFormat::Md => {
                print(&title(&header))?;
                read_items(&hub, header.id, 0, |_, item, text| {
                    print(&format!("\n{}", markdown(&item, &text).trim_end()))
                })
                .await
            }
        }
    }
}

fn title(header: &Header) -> String {
    let agent = [Some(&header.agent), header.model.as_ref()].into_iter().flatten();
    let agent = agent.map(String::as_str).collect::<Vec<_>>().join(" ");
    format!(
        "# {}\n\n{agent} in `{}`, started {:.0}",
        header.name,
        header.cwd.display(),
        header.created_at
    )
}

fn fenced(language: &str, text: &str) -> String {
    match text.trim_end() {
        "" => String::new(),
        text => format!("\n\n{}", crate::text::fenced(language, text)),
    }
}

fn quoted(text: &str) -> String {
    text.lines().map(|line| format!("> {line}\n")).collect()
}

fn markdown(item: &Item, text: &str) -> String {
    let by = item.by.as_ref().map(|name| format!("*Sub-agent {name}:*\n\n")).unwrap_or_default();
    by + &match &item.body {
        Body::Prose(Prose::Prompt) => format!("## Prompt\n\n{}", quoted(text)),
        Body::Prose(Prose::Message) => text.to_owned(),
        Body::Prose(Prose::Reasoning) => {
            format!("<details><summary>Reasoning</summary>\n\n{text}\n\n</details>")
        }
        Body::Notice { text, .. } => quoted(&format!("**Notice:** {text}")),
        Body::Plan(steps) => {
            let mark = |status| if status == StepStatus::Done { 'x' } else { ' ' };
            steps.iter().map(|step| format!("- [{}] {}\n", mark(step.status), step.text)).collect()
        }
        Body::Tool(tool) => {
            let exit = tool.exit_code.map(|code| format!("exit {code}"));
            let notes = [
                Some(tool.status.word().to_owned()).filter(|word| {
                    tool.decision
                        .as_ref()
                        .is_none_or(|decision| decision.verdict().to_string() != *word)
                }),
                exit,
                tool.decision.as_ref().map(ToString::to_string),
                tool.unasked.map(|how| match how {
                    Unasked::Sandboxed => "ran unasked in the sandbox".into(),
                    Unasked::Outside => "ran unasked, under its own settings".into(),
                    Unasked::PlainRead | Unasked::Counted => "ran unasked".into(),
                }),
            ];
            let notes = notes.into_iter().flatten().collect::<Vec<_>>().join(", ");
            let what = if tool.diffs.is_empty() {
                fenced("", &tool.title)
            } else {
                fenced("diff", &diff::unified(&tool.diffs))
            };
            let input = fenced("json", tool.input.as_deref().unwrap_or_default());
            format!("**{}** ({notes}){what}{input}{}", tool.kind.verb(), fenced("text", text))
        }
    }
}
