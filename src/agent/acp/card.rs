//! What a permission request says about its tool call, for a person and for the rules.

use super::arguments;
use super::call::Known;
use crate::agent::{Handed, pretty};
use crate::profile::{Action, Profile};
use crate::session::{Ask, Request, Unreadable};

pub fn describe(known: &Known, servers: &[Handed], profile: &Profile) -> Request {
    let tools = &profile.tools;
    let title = Some(known.title.clone()).filter(|title| !title.is_empty());
    let mut request = Request {
        tool: Some(known.key.clone()),
        by: known.by.clone(),
        title: known.edit_title().or(title).unwrap_or("Permission".into()),
        reason: Some(known.note.clone()).filter(|note| !note.is_empty()),
        ..Request::default()
    };
    let by_title = tools.title_is_mcp_tool && known.action == Action::Unknown;
    let titled = by_title.then(|| tool_in_title(&known.title, servers)).flatten();
    let mcp = known.mcp.clone().or(titled).filter(|_| known.action != Action::Run);
    request.ask = if let Some(command) = known.deed.command.clone() {
        command_ask(command, known, profile, &mut request)
    } else if let Some((server, tool)) = mcp {
        let title = || Some(known.title.clone()).filter(|_| !tools.title_is_mcp_tool);
        Ask::Mcp { server, tool, detail: pretty(&known.input).or_else(title).unwrap_or_default() }
    } else if known.action == Action::Edit {
        edit_ask(known, &mut request)
    } else if let Some(plan) = known.plan().filter(|_| known.action == Action::Plan) {
        request.reason = None;
        Ask::Plan(plan)
    } else {
        other_ask(known, &mut request)
    };
    let granted = tools.grants.iter().filter(|grant| grant.when.shows_in(&known.input));
    let grants = request.also_grants.take().into_iter().chain(granted.map(|g| g.allows.clone()));
    request.also_grants = grants.reduce(|all, next| format!("{all}; {next}"));
    request
}

fn command_ask(command: String, known: &Known, profile: &Profile, request: &mut Request) -> Ask {
    let names = &profile.tools.arguments;
    if profile.tools.title_is_command && !known.note.is_empty() {
        match arguments::folder_in_note(&known.note) {
            Some((_, about)) => request.reason = (!about.is_empty()).then(|| about.to_owned()),
            None => {
                request.also_grants =
                    Some("runs in a folder that the request does not make clear".into());
            }
        }
    }
    request.reason = request.reason.take().or(arguments::reason(&known.input, names));
    request.reason.take_if(|reason| *reason == request.title);
    if arguments::commands_run_together(&known.input, names) {
        request.unreadable = Some(Unreadable::Command);
    }
    // Deny rules see such a command, but no allow rule knows what else the tool does.
    if known.looks_like_command(profile) {
        request.unreadable = Some(Unreadable::Anything);
        request.reason = pretty(&known.input);
    }
    Ask::Command { command, cwd: known.deed.cwd.clone() }
}

fn edit_ask(known: &Known, request: &mut Request) -> Ask {
    request.edits.clone_from(&known.edits);
    if known.edits.is_empty() {
        request.reason = pretty(&known.input).or(request.reason.take());
    }
    if known.deed.paths.is_empty() || known.lacks_end_of_move() {
        request.unreadable = Some(Unreadable::Edit);
    }
    Ask::Edit { paths: known.deed.paths.clone() }
}

fn other_ask(known: &Known, request: &mut Request) -> Ask {
    request.unreadable = match known.action {
        Action::Run => Some(Unreadable::Command),
        Action::Unknown => Some(Unreadable::Anything),
        _ => None,
    };
    let lines = [Some(known.title.clone()), request.reason.take(), pretty(&known.input)];
    let detail: Vec<String> = lines.into_iter().flatten().filter(|line| !line.is_empty()).collect();
    Ask::Other { detail: detail.join("\n") }
}

/// Nothing if the title could be that of two servers' tools.
fn tool_in_title(title: &str, servers: &[Handed]) -> Option<(String, String)> {
    let mut found = servers.iter().filter_map(|Handed { server, .. }| {
        let tool = title.strip_prefix(&server.name)?.strip_prefix('_')?;
        Some((server.name.clone(), tool.to_owned()))
    });
    found.next().filter(|_| found.next().is_none())
}
