//! `watchdeck mcp`.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use clap::Subcommand;
use serde_json::{Map, Value, json};

use super::Client;
use super::args::Form;
use super::output::{print, print_json, print_table, remark};
use crate::api::Origin;
use crate::config::{Config, McpServer, nearest, tilde};
use crate::mcp_client::{self, Answer, Inspection, ToolInfo};
use crate::text::{clean, truncate};

const LABEL_WIDTH: usize = 13;
const SUMMARY_WIDTH: usize = 60;

#[derive(Subcommand)]
pub enum McpVerb {
    /// Start each configured server, and show what it is and which tools it has
    List {
        /// Only this server
        server: Option<String>,
        #[command(flatten)]
        form: Form,
    },
    /// Call one tool of a configured server
    Call {
        server: String,
        tool: String,
        /// The arguments, as one JSON object
        #[arg(value_name = "JSON", default_value = "{}", value_parser = json_object)]
        arguments: Map<String, Value>,
        /// Give up on the tool after this long
        #[arg(long, value_name = "SECONDS", default_value_t = 120)]
        timeout: u32,
        #[command(flatten)]
        form: Form,
    },
    /// Serve the deck to an assistant, as an MCP server on stdin and stdout
    Serve {
        /// Also let it start, prompt, wait for and interrupt sessions; it never answers a request
        #[arg(long)]
        control: bool,
        /// Print the tools that would be served, as JSON, and exit
        #[arg(long)]
        schema: bool,
    },
}

fn json_object(text: &str) -> Result<Map<String, Value>, String> {
    serde_json::from_str(text)
        .map_err(|error| format!(r#"{error}; write an object, such as '{{"name": "value"}}'"#))
}

impl Client {
    pub(super) async fn mcp(&self, verb: McpVerb) -> Result<()> {
        match verb {
            McpVerb::List { server: Some(name), form } => {
                self.list_servers(vec![self.server(&name)?], form).await
            }
            McpVerb::List { server: None, form } => {
                self.list_servers(Config::load(&self.paths.config)?.mcp, form).await
            }
            McpVerb::Call { server, tool, arguments, timeout, form } => {
                let (server, Origin { env, folder, .. }) = (self.server(&server)?, self.origin());
                let limit = Duration::from_secs(timeout.into());
                let answer =
                    mcp_client::call(&server, &env, &folder, (&tool, arguments), limit).await;
                print_answer(answer.map_err(|cause| anyhow!("{}: {cause}", server.name))?, form)
            }
            McpVerb::Serve { .. } => unreachable!("the entry takes this"),
        }
    }

    fn server(&self, name: &str) -> Result<McpServer> {
        let servers = Config::load(&self.paths.config)?.mcp;
        servers.iter().find(|server| server.name == name).cloned().ok_or_else(|| {
            let names: Vec<&str> = servers.iter().map(|server| server.name.as_str()).collect();
            let way_out = match nearest(name, &names) {
                Some(near) => format!("Did you mean \"{near}\"?"),
                None if names.is_empty() => self.how_to_add(),
                None => format!("The servers are: {}.", names.join(", ")),
            };
            anyhow!("There is no MCP server \"{name}\". {way_out}")
        })
    }

    fn how_to_add(&self) -> String {
        format!("Add an [mcp.NAME] table with `command` or `url` to {}.", tilde(&self.paths.config))
    }

    /// The servers start at once, and are printed by name.
    async fn list_servers(&self, servers: Vec<McpServer>, form: Form) -> Result<()> {
        let visit = |server: &McpServer| {
            let (server, Origin { env, folder, .. }) = (server.clone(), self.origin());
            tokio::spawn(async move { mcp_client::inspect(&server, &env, &folder).await })
        };
        let visits: Vec<_> = servers.iter().map(visit).collect();
        let (mut objects, mut failed) = (Vec::new(), Vec::new());
        for (index, (server, visit)) in servers.iter().zip(visits).enumerate() {
            let found = visit.await?;
            failed.extend(found.is_err().then_some(server.name.as_str()));
            if form.json {
                objects.push(server_object(server, &found));
                continue;
            } else if index > 0 {
                print("")?;
            }
            print_server(server, &found)?;
        }
        if form.json {
            print_json(&objects)?;
        } else if servers.is_empty() {
            remark(&format!("No MCP server is configured. {}", self.how_to_add()));
        }
        if !failed.is_empty() {
            bail!("Could not list the tools of {}", failed.join(", "));
        }
        Ok(())
    }
}

fn server_object(server: &McpServer, found: &Result<Inspection, String>) -> Value {
    let mut object = found.as_ref().map_or_else(|_| json!({}), |inspection| json!(inspection));
    object["name"] = json!(server.name);
    object["trusted"] = json!(server.trusted);
    object["error"] = json!(found.as_ref().err());
    object
}

fn print_server(server: &McpServer, found: &Result<Inspection, String>) -> Result<()> {
    let trust = if server.trusted { "trusted" } else { "not trusted" };
    let mut facts =
        vec![("server", format!("{} ({}, {trust})", server.name, mcp_client::place(server)))];
    match found {
        Ok(inspection) => {
            facts.extend(inspection.facts());
            facts.push(("tools", inspection.tools.len().to_string()));
        }
        Err(cause) => facts.push(("error", cause.clone())),
    }
    for (label, value) in facts {
        for (index, line) in value.trim().lines().enumerate() {
            let label = if index == 0 { label } else { "" };
            print(format!("{label:LABEL_WIDTH$} {line}").trim_end())?;
        }
    }
    let row = |tool: &ToolInfo| {
        let summary = clean(tool.description.trim().lines().next().unwrap_or_default());
        vec![format!("  {}", tool.name), tool.hints(), truncate(&summary, SUMMARY_WIDTH).into()]
    };
    let tools = found.iter().flat_map(|inspection| &inspection.tools);
    print_table(&["  TOOL", "HINTS", "DESCRIPTION"], tools.map(row))
}

fn print_answer(answer: Answer, form: Form) -> Result<()> {
    let (Answer::Done(result) | Answer::Failed(result) | Answer::InputRequired(result)) = &answer;
    if form.json {
        print_json(result)?;
    }
    let text = content(result);
    match &answer {
        Answer::Done(_) if form.json || text.is_empty() => Ok(()),
        Answer::Done(_) => print(&text),
        Answer::Failed(_) => bail!("The tool reported an error: {text}"),
        Answer::InputRequired(_) => {
            let requests = result["inputRequests"].as_object().into_iter().flatten();
            let lines = requests.map(|(name, request)| {
                let (method, message) = (&request["method"], &request["params"]["message"]);
                format!("\n  {name} ({}) {}", words(method), words(message))
            });
            bail!(
                "The result is input_required: the tool wants answers that `mcp call` cannot \
                 give. Call it through an agent.{}",
                lines.collect::<String>()
            )
        }
    }
}

fn words(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A result's text, with a note in place of each block that is none.
fn content(result: &Value) -> String {
    let block = |block: &Value| {
        let inner = block.get("resource").unwrap_or(block);
        inner["text"].as_str().map(str::to_owned).unwrap_or_else(|| {
            let what = inner.get("uri").unwrap_or(&inner["mimeType"]);
            format!("[{} {}; --json prints it]", words(&block["type"]), words(what))
        })
    };
    let blocks: Vec<String> =
        result["content"].as_array().into_iter().flatten().map(block).collect();
    match result.get("structuredContent") {
        Some(structured) if blocks.is_empty() => format!("{structured:#}"),
        _ => blocks.join("\n"),
    }
}
