//! The prompts that the deck and the command line write for the user.

use crate::api::{Changes, NewSession, Ran};
use crate::diff::unified;
use crate::session::Header;
use crate::text::fenced;

/// A longer diff is left for the reviewer to read in the files.
const MAX_DIFF: usize = 96 << 10;

/// A session of this agent that reviews another's changes.
pub fn reviewer(agent: &str, of: &Header, changes: &Changes) -> Result<NewSession, String> {
    let files = changes.credited();
    if files.is_empty() {
        return Err(format!("Session {} has no changes to review.", of.id));
    }
    let mut size = 0;
    let fit = files.iter().take_while(|file| {
        size += unified(std::slice::from_ref(file)).len();
        size <= MAX_DIFF
    });
    let (quoted, rest) = files.split_at(fit.count());
    let rest: String =
        rest.iter().map(|it| format!("\n- {} (+{} -{})", it.path, it.added, it.removed)).collect();
    let rest = if rest.is_empty() {
        rest
    } else {
        format!("\n\nThese files changed too. Read them yourself:{rest}")
    };
    let prompt = format!(
        "Review: {}\n\nAnother agent made the changes below in {}. Look for bugs, missed cases and \
         risks. You may only read: every edit, and every command that does more than read, is \
         declined. End with one message that lists your findings, the most serious first, each \
         with its file and line, or says that there are none.\n\n{}{rest}",
        of.title(),
        changes.root.display(),
        fenced("diff", &unified(quoted)),
    );
    Ok(NewSession {
        agent: agent.into(),
        cwd: Some(of.cwd.display().to_string()),
        prompt: Some(prompt),
        reviews: Some(of.id),
        ..NewSession::default()
    })
}

pub fn findings_prompt(reviewer: &Header, findings: &str) -> Result<String, String> {
    if findings.trim().is_empty() {
        return Err("The review's last turn has no message. Ask it for its findings first.".into());
    }
    Ok(format!(
        "Another agent, {}, has reviewed your changes. Check each finding against the code, mend \
         those that are right, and tell me which are not.\n\n{}",
        reviewer.agent,
        fenced("", findings)
    ))
}

pub fn output_prompt(Ran { command, exit, output }: &Ran) -> String {
    let printed = match output.trim() {
        "" => "and printed nothing.".into(),
        _ => format!("and printed:\n{}", fenced("", output)),
    };
    format!("I ran `{command}`. It {exit} {printed}")
}
