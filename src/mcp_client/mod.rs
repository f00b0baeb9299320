//! The MCP client. A short visit to a server: agree on a revision, list its tools, perhaps call one, and leave.

mod failure;
mod http;
mod inspection;
mod negotiation;
mod secrets;
mod stdio;
mod tap;

use std::path::Path;
use std::time::Duration;

use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, PaginatedRequestParams, Tool,
};
use serde_json::{Map, Value, json};
use tokio::time::{Instant, timeout, timeout_at};

use self::failure::describe;
use self::inspection::{CacheHint, Identity};
pub use self::inspection::{Field, Inspection, ToolInfo};
use self::negotiation::{Connection, DEADLINE, Target};
use self::secrets::Secrets;
use crate::config::{Env, McpServer, McpTransport, nearest};

/// A list that goes on past these is taken never to end.
const MAX_PAGES: usize = 1000;
const MAX_TOOLS: usize = 10_000;

/// Each holds the result as the server sent it.
pub enum Answer {
    Done(Value),
    /// The tool ran, and reported an error.
    Failed(Value),
    /// The tool will not go on without answers from its client.
    InputRequired(Value),
}

/// Where a server is, without the parts of a command or a URL that may hold a secret.
pub fn place(server: &McpServer) -> String {
    match &server.transport {
        McpTransport::Stdio { command, .. } => {
            format!("{} on stdio", command.first().map_or("", String::as_str))
        }
        McpTransport::Http { url, .. } => http::public_part(url),
    }
}

/// Returns within one deadline and the time that the server's processes take to end.
pub async fn inspect(server: &McpServer, env: &Env, folder: &Path) -> Result<Inspection, String> {
    let secrets = Secrets::of(server, env);
    let visit = async {
        let (connection, inspection) = open(Target { server, env, folder }).await?;
        connection.close().await;
        Ok(inspection)
    };
    let inspection = visit.await.map_err(|cause: String| secrets.hide_in_error(&cause))?;
    serde_json::from_value(secrets.hide_in(json!(inspection))).map_err(|error| error.to_string())
}

/// Calls a tool once. `limit` starts when the call is sent.
pub async fn call(
    server: &McpServer,
    env: &Env,
    folder: &Path,
    (tool, arguments): (&str, Map<String, Value>),
    limit: Duration,
) -> Result<Answer, String> {
    let secrets = Secrets::of(server, env);
    let visit = async {
        // Over HTTP, a tool's schema says which of its arguments also go into headers.
        let (connection, inspection) = open(Target { server, env, folder }).await?;
        if let Err(cause) = check_listed(tool, &inspection) {
            connection.close().await;
            return Err(cause);
        }
        let params = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let cause = match timeout(limit, connection.service.call_tool_once(params)).await {
            Ok(Ok(response)) => {
                connection.close().await;
                return Ok(response);
            }
            Ok(Err(error)) => describe(&error),
            Err(_) => format!("no answer in {} s; --timeout allows more", limit.as_secs_f64()),
        };
        Err(connection.fail(&format!("tools/call failed: {cause}")).await)
    };
    match visit.await.map_err(|cause| secrets.hide_in_error(&cause))? {
        CallToolResponse::Complete(result) if result.is_error == Some(true) => {
            Ok(Answer::Failed(secrets.hide_in(json!(result))))
        }
        CallToolResponse::Complete(result) => Ok(Answer::Done(secrets.hide_in(json!(result)))),
        CallToolResponse::InputRequired(result) => {
            Ok(Answer::InputRequired(secrets.hide_in(json!(result))))
        }
        _ => Err("tools/call was answered with a task, which watchdeck did not ask for".into()),
    }
}

fn check_listed(tool: &str, inspection: &Inspection) -> Result<(), String> {
    let names: Vec<&str> = inspection.tools.iter().map(|tool| tool.name.as_str()).collect();
    if names.contains(&tool) {
        return Ok(());
    }
    let hint = nearest(tool, &names).map(|near| format!(" Did you mean \"{near}\"?"));
    let hint = hint.unwrap_or_default();
    Err(format!("It has no tool \"{tool}\".{hint} `watchdeck mcp list` shows its tools."))
}

async fn open(target: Target<'_>) -> Result<(Connection, Inspection), String> {
    let deadline = Instant::now() + DEADLINE;
    let connection = target.negotiate(deadline).await?;
    let cause = match timeout_at(deadline, read(&connection)).await {
        Ok(Ok(inspection)) => return Ok((connection, inspection)),
        Ok(Err(cause)) => cause,
        Err(_) => negotiation::too_late(),
    };
    Err(connection.fail(&format!("tools/list failed: {cause}")).await)
}

async fn read(connection: &Connection) -> Result<Inspection, String> {
    let peer = connection.service.peer_info().ok_or("the server did not introduce itself")?;
    let identity = peer.server_info.clone();
    let discovered = connection.discovered.get();
    let mut inspection = Inspection {
        revision: peer.protocol_version.as_str().to_owned(),
        identity: identity.map(|it| Identity {
            name: it.name,
            title: it.title,
            version: it.version,
        }),
        capabilities: json!(peer.capabilities),
        instructions: peer.instructions.clone(),
        discover_cache: cache_hint(
            discovered.map(|result| result.ttl_ms),
            discovered.map(|result| result.cache_scope),
        ),
        ..Inspection::default()
    };
    if peer.capabilities.tools.is_none() {
        return Ok(inspection);
    }
    let mut cursor = None;
    for number in 0..MAX_PAGES {
        let params = PaginatedRequestParams::default().with_cursor(cursor);
        let page = connection.service.list_tools(Some(params)).await;
        let page = page.map_err(|error| describe(&error))?;
        let hint = cache_hint(page.ttl_ms, page.cache_scope);
        inspection.tools_cache = if number == 0 { hint } else { inspection.tools_cache.and(hint) };
        inspection.tools.extend(page.tools.into_iter().map(tool_info));
        // The empty string is a cursor like any other.
        cursor = page.next_cursor;
        if cursor.is_none() {
            return Ok(inspection);
        } else if inspection.tools.len() > MAX_TOOLS {
            break;
        }
    }
    Err(format!("the list did not end within {MAX_PAGES} pages and {MAX_TOOLS} tools"))
}

fn cache_hint(ttl_ms: Option<u64>, scope: Option<CacheScope>) -> CacheHint {
    CacheHint { ttl_ms, scope: json!(scope).as_str().map(str::to_owned) }
}

fn tool_info(tool: Tool) -> ToolInfo {
    let hints = tool.annotations.unwrap_or_default();
    let read_only = hints.read_only_hint == Some(true);
    ToolInfo {
        name: tool.name.into_owned(),
        title: tool.title.or(hints.title),
        description: tool.description.unwrap_or_default().into_owned(),
        read_only,
        destructive: !read_only && hints.destructive_hint != Some(false),
        idempotent: hints.idempotent_hint == Some(true),
        open_world: hints.open_world_hint != Some(false),
        input_schema: (*tool.input_schema).clone(),
        output_schema: tool.output_schema.as_deref().cloned(),
    }
}
