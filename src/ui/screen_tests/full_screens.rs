//! The layers that take the place of the panes.

use super::data::{self, session};
use super::deck::Deck;
use super::{check, check_with_styles, replies};
use crate::api::{Changes, ReviewNotes};
use crate::cost::Statement;
use crate::mcp_client::Inspection;

const SERVERS: &str = r#"
[mcp.github]
command = ["github-mcp-server", "stdio"]
trusted = true

[mcp.postgres]
command = ["postgres-mcp"]

[mcp.wiki]
url = "https://wiki.example/mcp"
"#;

#[test]
fn inbox() {
    let open = |deck: &mut Deck| {
        deck.add([
            session(1).asking(data::edit_request()),
            session(2).asking(data::dangerous_request()),
            session(3).asking(data::question()),
        ]);
        deck.keys(" ");
    };
    check_with_styles("inbox", open);
    check("inbox_after_an_answer", |deck| {
        open(deck);
        deck.keys("y");
    });
    check("inbox_empty", |deck| deck.keys(" "));
}

#[test]
fn review() {
    check_with_styles("review_edits", |deck| {
        deck.add([session(1).asking(data::several_edits_request())]);
        deck.keys("d");
    });
    check("review_other_layout", |deck| {
        deck.add([session(1).asking(data::edit_request())]);
        deck.keys("ds");
    });
    check("review_command", |deck| {
        deck.add([session(2).asking(data::dangerous_request())]);
        deck.keys("d");
    });
    check("review_past_edit", |deck| {
        deck.add([session(1)]);
        deck.keys("d");
    });
}

#[test]
fn changes() {
    let open = |deck: &mut Deck, key: &str| {
        deck.add([session(1).in_worktree(None)]);
        deck.keys(key);
    };
    check("changes_waiting", |deck| open(deck, "D"));
    check("changes", |deck| {
        open(deck, "D");
        deck.reply(ReviewNotes::default());
        deck.reply(replies::changes(None));
    });
    check("changes_comment", |deck| {
        open(deck, "D");
        deck.reply(ReviewNotes::default());
        deck.reply(replies::changes(None));
        deck.keys("jcImport it from the prelude");
    });
    check("undo", |deck| {
        open(deck, "U");
        let remarks =
            vec!["assets/video.mp4 is too large to be recorded, and stays as it is".into()];
        deck.reply(Changes { remarks, ..replies::changes(Some(2)) });
    });
    check("undo_refused", |deck| {
        open(deck, "U");
        deck.refuse("src/upload.rs has changed since that turn, so nothing was undone.");
    });
}

#[test]
fn compare() {
    let open = |deck: &mut Deck| {
        deck.add([
            session(1).in_worktree(Some(true)),
            session(2).in_worktree(Some(false)),
            session(3).in_worktree(None).working(),
        ]);
        deck.keys("=");
        deck.reply(replies::changes(None));
        deck.reply(replies::changes(None));
    };
    check_with_styles("compare", open);
    check("compare_check", |deck| {
        open(deck);
        deck.keys("t");
    });
}

#[test]
fn costs() {
    let open = |deck: &mut Deck| {
        deck.add([session(1), session(2).with_rate_limit()]);
        deck.keys("$");
        deck.reply(replies::spend_today());
    };
    check_with_styles("costs", open);
    check("costs_by_turn", |deck| {
        open(deck);
        deck.keys("\n");
        deck.reply(replies::context_history());
        deck.reply(replies::spend_by_turn());
    });
    check("costs_empty", |deck| {
        deck.keys("$");
        deck.reply(Statement::default());
        deck.reply(Statement::default());
    });
}

#[test]
fn mcp() {
    let open = |deck: &mut Deck| {
        deck.configure(SERVERS);
        deck.keys("T");
        deck.reply(replies::inspection());
        deck.reply(Err::<Inspection, _>("`postgres-mcp` was not found on PATH"));
    };
    check("mcp_server", open);
    check("mcp_tool", |deck| {
        open(deck);
        deck.keys("jj");
    });
    check("mcp_empty", |deck| deck.keys("T"));
}

#[test]
fn pages() {
    check("help", |deck| deck.keys("?"));
    check("stderr", |deck| {
        deck.add([session(2).failed()]);
        deck.keys("L");
        deck.reply(
            "WARN the config has an unknown key: web_search\nError: the API key is not valid\n",
        );
    });
}
