//! The program's entry: it parses the arguments, and starts the hub, a keeper or one of the clients.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

use crate::cli::{self, Cli, HubVerb, McpVerb, Verb};
use crate::config::Paths;
use crate::platform::Program;
use crate::text::printable;
use crate::{agent, demo, hub, mcp_server, outside, ui};

/// Runs the program with this process's arguments.
///
/// The exit code is 0 for success, 2 for a usage error and 1 for any other failure.
pub fn main() -> ExitCode {
    Program::own();
    let Err(error) = dispatch(Cli::parse()) else { return ExitCode::SUCCESS };
    if let Some(usage) = error.downcast_ref::<clap::Error>() {
        usage.exit();
    }
    // Whoever read our output has all that they wanted.
    if error.downcast_ref::<io::Error>().is_some_and(|io| io.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    writeln!(io::stderr(), "watchdeck: {}", printable(&format!("{error:#}"))).ok();
    ExitCode::FAILURE
}

fn dispatch(arguments: Cli) -> Result<()> {
    match arguments.command {
        Some(Verb::Keeper { command }) => Ok(agent::keeper::keep(&command)?),
        Some(Verb::Hook { agent, socket, agent_pid }) => {
            outside::hook::run(&agent, &socket, agent_pid);
            Ok(())
        }
        Some(Verb::DemoAgent { name }) => demo::act(&name),
        Some(Verb::Hub(HubVerb::Serve { data, config })) => hub::serve(&Paths { config, data }),
        Some(Verb::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "watchdeck", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
        Some(Verb::Man) => Ok(clap_mangen::Man::new(Cli::command()).render(&mut io::stdout())?),
        Some(Verb::Mcp(McpVerb::Serve { control, schema: true })) => {
            cli::print_json(&mcp_server::served_tools(control))
        }
        Some(Verb::Mcp(McpVerb::Serve { control, schema: false })) => {
            if io::stdin().is_terminal() {
                cli::remark("Waiting for an MCP client on stdin. Ctrl-D ends it.");
            }
            block_on(mcp_server::serve(Paths::find()?, control))
        }
        Some(Verb::Demo { crowd }) => block_on(open_demo(crowd)),
        Some(verb) => block_on(cli::obey(verb, Paths::find()?, ui::check_config)),
        None => {
            let (sessions, folder) = cli::deck_sessions(arguments)?;
            block_on(ui::open(ui::Start { paths: Paths::find()?, sessions, folder, demo: false }))
        }
    }
}

async fn open_demo(is_crowded: bool) -> Result<()> {
    let demo = demo::Demo::prepare(is_crowded, ui::check_config)?;
    let start = ui::Start {
        paths: demo.paths.clone(),
        sessions: demo.sessions.clone(),
        folder: Some(demo.folder.clone()),
        demo: true,
    };
    let outcome = ui::open(start).await;
    demo.clear_away().await;
    outcome
}

fn block_on(work: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(work);
    runtime.shutdown_background();
    outcome
}
