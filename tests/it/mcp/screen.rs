//! The deck's MCP screen.

use serde_json::json;

use super::scripted::{Server, home_with_server, tool};
use crate::support::Home;

#[test]
fn servers_are_shown_as_they_answer_and_a_tool_with_its_arguments() {
    let home = home_with_server("");
    home.config("trusted = true\n[mcp.gone]\ncommand = 'no-such-program'");
    let deck = home.deck((80, 24), &[]);
    deck.keys("T");
    deck.see("connecting");
    deck.keys("\t");
    deck.see("Cannot start `no-such-program`");

    let mut tools = json!([tool("read", json!({"readOnlyHint": true})), tool("wipe", json!({}))]);
    tools[1]["description"] = format!("\x1b]0;owned\x07{}The end", "A line\n".repeat(20)).into();
    Server::next(&home).open_modern(tools);
    deck.see("2 servers · 2 tools");
    assert!(deck.screen().contains("Cannot start"), "the choice moved:\n{}", deck.screen());

    deck.keys("g");
    for text in ["2026-07-28", "new 2.0", "tools (listChanged)", "Ask nicely."] {
        deck.see(text);
    }
    deck.keys("j");
    for text in ["fake/read", "read-only, open world", "path  string  required"] {
        deck.see(text);
    }
    deck.keys("j");
    deck.see("↓ more");
    deck.keys("\x1b[6~");
    deck.see("The end");
    assert!(!String::from_utf8_lossy(&deck.terminal.lock().unwrap().1).contains("owned"));

    deck.keys("r");
    Server::next(&home).open_modern(json!([tool("fresh", json!({}))]));
    deck.see("2 servers · 1 tool ");
    deck.keys("q");
    deck.see_no("2 servers");
}

#[test]
fn with_no_server_it_tells_how_to_add_one() {
    let home = Home::new();
    let deck = home.deck((80, 24), &[]);
    deck.keys("Tjk\t");
    deck.see("No MCP server is configured.");
    home.config("[mcp.late]\ncommand = 'no-such-program'");
    deck.keys("r");
    deck.see("✗ late");
}
