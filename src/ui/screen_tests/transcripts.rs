//! What the sessions in the scenes have said and changed.

use std::path::Path;

use super::data::{PROJECT, ago};
use crate::diff::{self, Check, Edit, FileDiff};
use crate::session::segment::Segment;
use crate::session::{
    Body, Change, Item, Level, Part, Position, Prose, Step, StepStatus, Tool, ToolKind, ToolStatus,
    Unasked,
};

pub const ANSWER: &str = "\
## What changed

`put` now tries **three times**, and waits twice as long after each failure:

```rust
retry(3, || client.put(body.clone())).await?;
```

- A `4xx` reply is not retried
- The last error is the one that is returned
";

const UPLOAD_PATCH: &str = "\
@@ -1,4 +1,5 @@
 use crate::client::Client;
+use crate::retry::retry;
 use crate::Result;
 
 /// Sends one file to the store.
@@ -21,5 +22,6 @@
 pub async fn upload(client: &Client, file: File) -> Result<()> {
     let body = file.read().await?;
-    client.put(body).await?;
+    // The store drops about one request in a hundred.
+    retry(3, || client.put(body.clone())).await?;
     Ok(())
 }
";

const RETRY_SOURCE: &str = "\
pub async fn retry<T>(tries: u32, call: impl AsyncFn() -> Result<T>) -> Result<T> {
    for attempt in 1..tries {
        match call().await {
            Err(error) if error.is_transient() => sleep(BASE * 2u32.pow(attempt)).await,
            outcome => return outcome,
        }
    }
    call().await
}
";

pub fn diffs() -> Vec<FileDiff> {
    let edits = [
        ("src/upload.rs", diff::Change::Patch { hunks: UPLOAD_PATCH.into(), move_to: None }),
        ("src/retry.rs", diff::Change::Write { text: RETRY_SOURCE.into() }),
        (
            "scripts/reupload.sh",
            diff::Change::Delete { text: Some("#!/bin/sh\nshop upload --all\n".into()) },
        ),
    ];
    let describe = |(path, change): (&str, diff::Change)| {
        let mut diff = diff::described(&Edit { path: path.into(), change }, Path::new(PROJECT));
        diff.check = Check::Disk;
        diff
    };
    edits.map(describe).into()
}

/// Each item is a body and its text, which is short enough for one segment.
pub fn parts(items: Vec<(Body, &str)>) -> Vec<Change> {
    let mut changes = Vec::new();
    for (id, (body, text)) in (0..).zip(items) {
        let at = Position::head(id);
        let item =
            Item { body, at: ago(300), by: None, segments: (!text.is_empty()).into(), cut: 0 };
        changes.push(Change { at, part: Part::Head(Box::new(item)) });
        if !text.is_empty() {
            let segment = Segment { text: text.into(), ..Segment::default() };
            changes.push(Change { at: at.successor(), part: Part::Text(segment) });
        }
    }
    changes
}

fn tool(kind: ToolKind, title: &str, status: ToolStatus) -> Tool {
    Tool { kind, title: title.into(), status, ..Tool::default() }
}

fn command(line: &str, exit_code: i64) -> Body {
    let status = if exit_code == 0 { ToolStatus::Done } else { ToolStatus::Failed };
    let tool = tool(ToolKind::Run, line, status);
    Body::Tool(Tool { exit_code: Some(exit_code), millis: Some(4200), ..tool })
}

pub fn uploads() -> Vec<Change> {
    let edit = tool(ToolKind::Edit, "src/upload.rs", ToolStatus::Done);
    parts(vec![
        (Body::Prose(Prose::Prompt), "Retry failed uploads, with backoff"),
        (Body::Prose(Prose::Reasoning), "**Finding the call**\n\nOnly `upload` calls `put`."),
        (Body::Tool(tool(ToolKind::Search, "client.put", ToolStatus::Done)), "src/upload.rs:23"),
        (Body::Tool(tool(ToolKind::Read, "src/upload.rs", ToolStatus::Done)), ""),
        (Body::Tool(Tool { diffs: diffs()[..1].into(), ..edit }), ""),
        (command("cargo test upload", 0), "test result: \x1b[32mok\x1b[0m. 6 passed; 0 failed\n"),
        (Body::Prose(Prose::Message), ANSWER),
    ])
}

pub fn login() -> Vec<Change> {
    let output = "thread 'login::expires' panicked at tests/login.rs:48:5\ntest result: FAILED. 11 passed; 1 failed\n";
    parts(vec![
        (Body::Prose(Prose::Prompt), "Fix the flaky login test"),
        (command("cargo test login", 101), output),
        (Body::Tool(tool(ToolKind::Run, "git stash", ToolStatus::Declined)), ""),
        (
            Body::Prose(Prose::Message),
            "The test reads the clock twice, so it fails when a second ends between the two.",
        ),
    ])
}

pub fn ledger() -> Vec<Change> {
    let step = |text: &str, status| Step { text: text.into(), status };
    let plan = vec![
        step("Count the rows", StepStatus::Done),
        step("Write the migration", StepStatus::Active),
        step("Try it on a copy", StepStatus::Pending),
    ];
    parts(vec![
        (Body::Prose(Prose::Prompt), "Migrate the ledger to whole cents"),
        (Body::Plan(plan), ""),
        (
            Body::Prose(Prose::Message),
            "| Table | Rows |\n|---|--:|\n| orders | 48,210 |\n| refunds | 912 |\n",
        ),
    ])
}

pub fn docs() -> Vec<Change> {
    parts(vec![
        (Body::Prose(Prose::Prompt), "Translate the README into Japanese"),
        (Body::Notice { level: Level::Info, text: "The context was compacted".into() }, ""),
        (Body::Prose(Prose::Message), "It now begins:\n\n> 小さなお店のための在庫管理ツールです。"),
    ])
}

pub fn running() -> Vec<Change> {
    let output =
        "   Compiling serde v1.0.219\n   Compiling tokio v1.47.1\n   Compiling shop v0.4.0\n";
    parts(vec![
        (Body::Prose(Prose::Prompt), "Run the whole test suite"),
        (Body::Tool(tool(ToolKind::Run, "cargo test --workspace", ToolStatus::Running)), output),
    ])
}

pub fn unasked() -> Vec<Change> {
    let ran = |line, how| {
        Body::Tool(Tool { unasked: Some(how), ..tool(ToolKind::Run, line, ToolStatus::Done) })
    };
    let text = "\"rm -rf build\" ran unasked, though it matches the rule deny command \"rm\". \
                The turn was interrupted.";
    parts(vec![
        (Body::Prose(Prose::Prompt), "Clean up"),
        (ran("git status", Unasked::PlainRead), ""),
        (ran("rm -rf build", Unasked::Counted), ""),
        (Body::Notice { level: Level::Error, text: text.into() }, ""),
    ])
}

pub fn failure(cause: &str) -> Vec<Change> {
    parts(vec![
        (Body::Prose(Prose::Prompt), "Carry on"),
        (Body::Notice { level: Level::Error, text: cause.into() }, ""),
    ])
}
