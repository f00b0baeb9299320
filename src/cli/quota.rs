//! `watchdeck quota`: how much of each subscription's windows is used, and at what pace.

use anyhow::Result;
use jiff::Timestamp;

use super::Client;
use super::args::Form;
use super::output::{print_json, print_session, print_table, remark};
use crate::api::objects::QuotaObject;
use crate::api::request;
use crate::session::Window;
use crate::text::local_time;

impl Client {
    pub(super) async fn quota(&self, form: Form) -> Result<()> {
        let quota = self.hub().await?.call(request::Quota { origin: self.origin() }).await?;
        let (windows, now) = (quota.windows().iter(), Timestamp::now());
        if form.json {
            return print_json(&Vec::from_iter(windows.map(|it| QuotaObject::new(it, now))));
        }
        if quota.windows().is_empty() {
            remark("No window is known. Claude and Codex report theirs as a subscription is used.");
        }
        let row = |window: &Window| {
            let pace = match window.runs_out_at(now) {
                Some(at) => format!("runs out at {}", local_time(at)),
                None if window.limit.used_percent >= 100.0 => "used up".into(),
                None => String::new(),
            };
            vec![
                window.agent.clone(),
                window.label(),
                window.limit.percentage(),
                window.limit.resets_at.map(local_time).unwrap_or_default(),
                local_time(window.heard_at),
                pace,
            ]
        };
        print_table(&["AGENT", "WINDOW", ">USED", "RESETS", "AS OF", "PACE"], windows.map(row))
    }

    pub(super) async fn go_on_at_reset(&self, name: &str, form: Form) -> Result<()> {
        let (hub, header) = self.find(name).await?;
        let header = hub.call(request::GoOnAtReset { session: header.id, goes_on: true }).await?;
        if let Some(limit) = header.at_limit {
            remark(&format!("{} goes on at {}.", header.name, local_time(limit.resets_at)));
        }
        if form.json { print_session(&header) } else { Ok(()) }
    }
}
