//! The client over streamable HTTP, against a server of the test's own on loopback.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::scripted::{LEGACY, MODERN, discovery, greeting, tool};
use super::{assert_has, each};
use crate::support::Home;

const TOKEN: &str = "a-token-of-the-test";

#[derive(Clone)]
struct Request {
    verb: String,
    headers: HashMap<String, String>,
    body: Value,
}

/// A status, further header lines, and a body.
type Response = (u16, &'static str, String);

const JSON: &str = "Content-Type: application/json\r\n";

impl Request {
    fn read(stream: &TcpStream) -> Option<Request> {
        let mut reader = BufReader::new(stream);
        let mut lines = (&mut reader).lines().map_while(Result::ok);
        let verb = lines.next()?.split(' ').next()?.to_owned();
        let header = |line: String| {
            line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        };
        let headers: HashMap<_, _> = lines.map_while(header).collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |n| n.parse().unwrap())];
        reader.read_exact(&mut body).ok()?;
        Some(Request { verb, headers, body: serde_json::from_slice(&body).unwrap_or_default() })
    }

    fn method(&self) -> &str {
        self.body["method"].as_str().unwrap_or(&self.verb)
    }

    fn reply(&self, result: Value) -> String {
        json!({"jsonrpc": "2.0", "id": self.body["id"], "result": result}).to_string()
    }
}

/// A home with the server `web`, and the requests that it has had.
fn serve(respond: fn(&Request) -> Response) -> (Home, Arc<Mutex<Vec<Request>>>) {
    let (home, listener) = (Home::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}/mcp?key=a-key-in-the-url", listener.local_addr().unwrap());
    home.config(&format!("[mcp.web]\nurl = '{url}'\ntoken_env = 'WEB_TOKEN'"));
    let requests = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&requests);
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map_while(Result::ok) {
            let Some(request) = Request::read(&stream) else { continue };
            let (status, headers, body) = respond(&request);
            log.lock().unwrap().push(request);
            let length = format!("Content-Length: {}\r\nConnection: close\r\n", body.len());
            write!(stream, "HTTP/1.1 {status} X\r\n{headers}{length}\r\n{body}").ok();
        }
    });
    (home, requests)
}

/// All that the command prints, in which there must be no secret.
#[track_caller]
fn run(home: &Home, args: &[&str], code: i32) -> String {
    let output = home.command(args).env("WEB_TOKEN", TOKEN).output().unwrap();
    assert_eq!(output.status.code(), Some(code), "{output:?}");
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(!text.contains(TOKEN) && !text.contains("a-key-in-the-url"), "{text}");
    text
}

#[test]
fn a_modern_server_gets_the_token_and_the_standard_headers() {
    let (home, requests) = serve(|request| {
        let result = match request.method() {
            "server/discover" => discovery(&[MODERN]),
            "tools/list" => json!({"tools": [tool("read", json!({}))]}),
            _ => json!({"content": [{"type": "text", "text": request.headers["authorization"]}]}),
        };
        (200, JSON, request.reply(result))
    });
    assert_eq!(run(&home, &["mcp", "call", "web", "read"], 0), "Bearer [hidden]\n");
    let requests = requests.lock().unwrap().clone();
    let methods: Vec<&str> = requests.iter().map(Request::method).collect();
    assert_eq!(methods, ["server/discover", "tools/list", "tools/call"]);
    for request in &requests {
        assert_eq!(request.headers["authorization"], format!("Bearer {TOKEN}"));
        assert_eq!(request.headers["mcp-protocol-version"], MODERN);
        assert_eq!(request.headers["mcp-method"], request.method());
    }
    assert_eq!(requests[2].headers["mcp-name"], "read");
    assert_has(&run(&home, &["mcp", "list"], 0), &["web (http://127.0.0.1:", "/mcp, not trusted)"]);
}

#[test]
fn an_older_server_gets_a_session_that_is_ended() {
    let (home, requests) = serve(|request| match request.method() {
        "server/discover" => {
            let error = json!({"code": -32600, "message": "Missing session ID"});
            (400, JSON, json!({"jsonrpc": "2.0", "id": "server-error", "error": error}).to_string())
        }
        "initialize" => {
            let headers = "Content-Type: application/json\r\nMcp-Session-Id: s1\r\n";
            (200, headers, request.reply(greeting(LEGACY)))
        }
        "tools/list" => {
            let page = request.reply(json!({"tools": [tool("read", json!({}))]}));
            (200, "Content-Type: text/event-stream\r\n", format!("data: {page}\n\n"))
        }
        "GET" => (405, "", String::new()),
        _ => (202, "", String::new()),
    });
    let listed: Value = serde_json::from_str(&run(&home, &["mcp", "list", "--json"], 0)).unwrap();
    assert_eq!(listed[0]["revision"], LEGACY);
    assert_eq!(each(&listed[0]["tools"], "name"), ["read"]);
    let requests = requests.lock().unwrap();
    let goodbye = requests.iter().find(|request| request.verb == "DELETE").unwrap();
    assert_eq!(goodbye.headers["mcp-session-id"], "s1");
}

#[test]
fn a_missing_or_refused_token_says_so() {
    let (home, requests) = serve(|request| (401, "", request.headers["authorization"].clone()));
    let unset = String::from_utf8(home.run(&["mcp", "list"]).stdout).unwrap();
    assert_has(&unset, &["The variable WEB_TOKEN holds no token"]);
    assert_has(&run(&home, &["mcp", "list"], 1), &["HTTP 401", "`token_env` under [mcp.web]"]);
    assert_eq!(requests.lock().unwrap().len(), 1);
}

#[test]
fn an_address_that_is_no_mcp_server_says_so() {
    let (home, _) = serve(|request| (404, "", format!("No page for {:?}", request.headers)));
    let parts = ["server/discover: ", "initialize: ", "HTTP 404", "names an MCP server"];
    assert_has(&run(&home, &["mcp", "list"], 1), &parts);
}

#[test]
fn a_failed_tls_handshake_is_a_failure_to_connect() {
    let (home, listener) = (Home::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    home.config(&format!("[mcp.web]\nurl = 'https://{}/mcp'", listener.local_addr().unwrap()));
    let first_byte = std::thread::spawn(move || {
        let mut byte = [0];
        listener.accept().unwrap().0.read_exact(&mut byte).unwrap();
        byte[0]
    });
    assert_has(&run(&home, &["mcp", "list"], 1), &["cannot connect", "`url` under [mcp.web]"]);
    const TLS_HANDSHAKE: u8 = 22;
    assert_eq!(first_byte.join().unwrap(), TLS_HANDSHAKE);
}
