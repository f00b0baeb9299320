//! An MCP server for which the test speaks, and a command that talks to it.

use std::fs;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::support::{Home, Puppet};

pub const MODERN: &str = "2026-07-28";
pub const LEGACY: &str = "2025-11-25";
pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

/// A home with the server `fake`. `prelude` is shell code that each of its processes runs first.
pub fn home_with_server(prelude: &str) -> Home {
    let home = Home::new();
    home.puppet_agent("fake", "acp", prelude);
    let config = fs::read_to_string(home.config_file()).unwrap();
    let config = config.replace("[agents.fake]\nprotocol = 'acp'", "[mcp.fake]");
    fs::write(home.config_file(), config).unwrap();
    home
}

pub struct Running(Child);

impl Running {
    pub fn start(home: &Home, args: &[&str]) -> Running {
        Running(home.command(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
    }

    /// Its stdout and stderr.
    #[track_caller]
    pub fn exits(self, code: i32) -> (String, String) {
        let output = self.0.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(code), "{output:?}");
        (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
    }

    /// The one server of `mcp list --json`.
    #[track_caller]
    pub fn listed(self, code: i32) -> Value {
        serde_json::from_str::<Value>(&self.exits(code).0).unwrap()[0].take()
    }
}

pub fn tool(name: &str, hints: Value) -> Value {
    let schema = json!({
        "type": "object",
        "properties": {"path": {"type": "string", "description": "Which file"}},
        "required": ["path"],
    });
    json!({"name": name, "description": format!("About {name}"), "inputSchema": schema, "annotations": hints})
}

pub fn discovery(versions: &[&str]) -> Value {
    json!({
        "resultType": "complete",
        "supportedVersions": versions,
        "capabilities": {"tools": {"listChanged": true}},
        "instructions": "Ask nicely.",
        "ttlMs": 60_000,
        "cacheScope": "public",
        "_meta": {"io.modelcontextprotocol/serverInfo": {"name": "new", "version": "2.0"}},
    })
}

pub fn greeting(version: &str) -> Value {
    let identity = json!({"name": "old", "version": "1.0"});
    json!({"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": identity})
}

pub fn unsupported(versions: &[&str]) -> Value {
    json!({"code": -32022, "message": "Unsupported version", "data": {"supported": versions}})
}

pub fn not_found() -> Value {
    json!({"code": -32601, "message": "Method not found"})
}

pub struct Server(pub Puppet);

impl Server {
    pub fn next(home: &Home) -> Server {
        Server(home.puppet())
    }

    /// Answers the next call, which must be of this method, and returns its params.
    #[track_caller]
    pub fn answer(&self, method: &str, result: Value) -> Value {
        let mut call = self.0.expect(method);
        self.0.send(json!({"jsonrpc": "2.0", "id": call["id"], "result": result}));
        call["params"].take()
    }

    #[track_caller]
    pub fn refuse(&self, method: &str, error: Value) {
        let call = self.0.expect(method);
        self.0.send(json!({"jsonrpc": "2.0", "id": call["id"], "error": error}));
    }

    #[track_caller]
    pub fn open_modern(&self, tools: Value) {
        self.answer("server/discover", discovery(&[MODERN]));
        self.answer("tools/list", json!({"tools": tools}));
    }

    /// Returns the version that the client asked for.
    #[track_caller]
    pub fn initialize(&self, version: &str) -> Value {
        let mut params = self.answer("initialize", greeting(version));
        self.0.expect("notifications/initialized");
        params["protocolVersion"].take()
    }

    pub fn is_gone(&self) -> bool {
        let pid = rustix::process::Pid::from_raw(self.0.pid as i32).unwrap();
        rustix::process::test_kill_process(pid).is_err()
    }
}
