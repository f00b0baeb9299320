//! A server's process. It runs under a keeper, as an agent does.

use std::collections::BTreeMap;
use std::time::Duration;

use rmcp::service::RoleClient;
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;

use super::failure::{Failure, Remedy};
use super::negotiation::Target;
use crate::agent::{Diagnostics, Pipes, Process};
use crate::config::Env;

const LAST_LINES: usize = 8;
/// Only a process that the keeper could not end holds stderr open for longer.
const STDERR_GRACE: Duration = Duration::from_secs(1);

pub struct Child {
    process: Process,
    diagnostics: Diagnostics,
}

pub struct Ending {
    pub how: String,
    pub last_lines: String,
}

impl Child {
    pub async fn start(
        command: &[String],
        own_env: &BTreeMap<String, String>,
        Target { env, folder, .. }: Target<'_>,
    ) -> Result<(Child, impl Transport<RoleClient> + use<>), Failure> {
        let own = own_env.iter().map(|(name, value)| (name.into(), value.into()));
        let env: Env = env.iter().cloned().chain(own).collect();
        let diagnostics = Diagnostics::default();
        match Process::spawn(command, &env, folder, &diagnostics).await {
            Ok((process, Pipes { input, output })) => {
                Ok((Child { process, diagnostics }, AsyncRwTransport::new(output, input)))
            }
            Err(error) => {
                let program = command.first().map_or("", String::as_str);
                let cause = format!("Cannot start `{program}`: {error}");
                Err(Failure::new(cause, Remedy::Setting("command")))
            }
        }
    }

    /// Returns when the process and its descendants are gone.
    pub async fn end(mut self) -> Ending {
        self.process.end().await;
        let how = self.process.gone().await.to_string();
        tokio::time::timeout(STDERR_GRACE, self.process.stderr_closed()).await.ok();
        let stderr = self.diagnostics.text();
        let lines: Vec<&str> = stderr.lines().filter(|line| !line.trim().is_empty()).collect();
        let last = lines[lines.len().saturating_sub(LAST_LINES)..].iter();
        Ending { how, last_lines: last.map(|line| format!("  {line}\n")).collect() }
    }
}
