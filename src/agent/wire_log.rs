//! A copy of every message, for bug reports, in the format of the recorded traces.

use std::fs::{DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::time::Instant;

use serde_json::{Value, json};

use super::Launch;
use crate::rpc::{Frame, Message};

/// What we send under these keys is the environment and the tokens of MCP servers.
const SECRET_KEYS: [&str; 2] = ["env", "headers"];

pub struct WireLog(Option<(File, Instant)>);

impl WireLog {
    pub fn open(launch: &Launch) -> WireLog {
        let opened = launch.wire_log.as_ref().map(|path| {
            DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
            File::options().append(true).create(true).mode(0o600).open(path)
        });
        let file = opened.and_then(|file| {
            file.inspect_err(|error| {
                launch.diagnostics.note(&format!("cannot write the wire log: {error}"))
            })
            .ok()
        });
        WireLog(file.map(|file| (file, Instant::now())))
    }

    pub fn sent(&mut self, message: &Message) {
        self.write("send", || {
            let mut message = value(message);
            redact(&mut message);
            ("msg", message)
        });
    }

    pub fn received(&mut self, frame: &Frame) {
        self.write("recv", || match frame {
            Frame::Message(message) => ("msg", value(message)),
            Frame::Junk(_, line) => ("raw", json!(line)),
            Frame::Skipped(skipped) => ("skipped", json!(skipped.reason)),
        });
    }

    fn write(&mut self, direction: &str, entry: impl FnOnce() -> (&'static str, Value)) {
        if let Some((file, started)) = &mut self.0 {
            let (key, value) = entry();
            let line =
                json!({"t": started.elapsed().as_millis() as u64, "dir": direction, key: value});
            file.write_all(format!("{line}\n").as_bytes()).ok();
        }
    }
}

fn value(message: &Message) -> Value {
    serde_json::from_str(&message.to_line()).unwrap_or_default()
}

fn redact(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(redact),
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(key, field)| match SECRET_KEYS.contains(&key.as_str()) {
                true => *field = "[left out]".into(),
                false => redact(field),
            })
        }
        _ => {}
    }
}
