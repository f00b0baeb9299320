//! A demo agent's process: it plays its script, and obeys answers and interrupts.

use std::io::{self, BufRead, Write};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::Value;

use super::speech::{Call, Speech, Work};
use super::{Script, Step};
use crate::rpc::{Fault, Message};

const WORD: Duration = Duration::from_millis(28);
const LINE: Duration = Duration::from_millis(260);
const TICK: Duration = Duration::from_secs(5);
const OFF_SCRIPT: &str = "I am a **scripted** agent, so I have only one task in me. Press `Esc` and then `c` to \
                          watch it again, or quit and run `watchdeck -a codex` in a project of your own.";

/// Why a turn ends before its script does.
enum Stop {
    Interrupted,
    Declined(String),
    Failed(String),
}

struct Actor {
    speech: Speech,
    project: PathBuf,
    inbox: Receiver<Message>,
}

pub fn act(name: &str) -> Result<()> {
    let script = super::scripts()?.agents.into_iter().find(|script| script.name == name);
    let Script { model, mut steps, .. } =
        script.with_context(|| format!("The demo has no agent {name}"))?;
    let (deliver, inbox) = mpsc::channel();
    std::thread::spawn(move || {
        let lines = io::stdin().lock().lines().map_while(Result::ok);
        lines
            .filter_map(|line| Message::parse(&line).ok())
            .try_for_each(|message| deliver.send(message))
    });
    let mut actor =
        Actor { speech: Speech::new(name, model), project: std::env::current_dir()?, inbox };
    while let Ok(message) = actor.inbox.recv() {
        let Message::Request { id, method, params } = message else { continue };
        if !matches!(method.as_str(), "session/prompt" | "turn/start") {
            send(&Message::result(id, &actor.speech.reply(&method)));
            continue;
        }
        actor.speech.begin_turn(&id).iter().for_each(send);
        actor.speech.rate_limits().iter().for_each(send);
        let own = std::mem::replace(&mut steps, vec![Step::Say { say: OFF_SCRIPT.into() }]);
        let mut extras = super::crowd()?.sessions.into_iter();
        let extra = extras.find(|extra| params.text().contains(&extra.prompt));
        let length = extra.as_ref().map_or(0, |extra| extra.prompt.len() as u64);
        actor.speech.opening_context = 14_000 + length % 13 * 9_000;
        let played = extra.map_or(own, |extra| extra.steps);
        let ending = match played.iter().try_for_each(|step| actor.play(step)) {
            Err(Stop::Declined(reaction)) => actor.play(&Step::Say { say: reaction }),
            ending => ending,
        };
        match ending {
            Err(Stop::Failed(cause)) => {
                send(&Message::error(id, Fault::new(Fault::INTERNAL, cause)))
            }
            _ => actor.speech.end_turn(id, ending.is_err()).iter().for_each(send),
        }
    }
    Ok(())
}

fn send(message: &Message) {
    io::stdout().write_all(message.to_line().as_bytes()).ok();
}

impl Actor {
    fn play(&mut self, step: &Step) -> Result<(), Stop> {
        self.speech.next_item();
        match step {
            Step::Think { think: text } | Step::Say { say: text } => {
                for word in text.split_inclusive([' ', '\n']) {
                    send(&self.speech.chunk(word, matches!(step, Step::Think { .. })));
                    self.listen(Some(WORD))?;
                }
            }
            Step::Fail { fail } => return Err(Stop::Failed(fail.clone())),
            Step::Plan { plan, done } => send(&self.speech.plan(plan, *done)),
            Step::Read { read } => {
                send(&self.speech.tool(&Work::Read(read), Call::Started));
                self.listen(Some(LINE))?;
                send(&self.speech.tool(&Work::Read(read), Call::Ended { exit: 0, output: "" }));
            }
            Step::Run { run, output, exit, asks, declined, minutes } => {
                self.begin(&Work::Run(run), *asks, declined)?;
                let mut so_far = String::new();
                for line in output.split_inclusive('\n') {
                    so_far += line;
                    self.listen(Some(LINE))?;
                    send(&self.speech.output(line, &so_far));
                }
                for _ in 0..minutes * 60 / TICK.as_secs() {
                    self.listen(Some(TICK))?;
                    so_far.push('.');
                    send(&self.speech.output(".", &so_far));
                }
                send(&self.speech.tool(&Work::Run(run), Call::Ended { exit: *exit, output }));
            }
            Step::Edit { edit, old, new, declined } => {
                let path = self.project.join(edit);
                let work = Work::Edit { path: &path, old, new };
                self.begin(&work, true, declined)?;
                let written = std::fs::read_to_string(&path)
                    .and_then(|text| std::fs::write(&path, text.replacen(old, new, 1)));
                send(
                    &self
                        .speech
                        .tool(&work, Call::Ended { exit: written.is_err().into(), output: "" }),
                );
            }
        }
        if !matches!(step, Step::Plan { .. }) {
            send(&self.speech.usage());
        }
        Ok(())
    }

    fn begin(&mut self, work: &Work, asks: bool, reaction: &str) -> Result<(), Stop> {
        send(&self.speech.tool(work, Call::Started));
        if asks {
            send(&self.speech.request(work));
            if !Speech::accepts(&self.listen(None)?) {
                send(&self.speech.tool(work, Call::Declined));
                return Err(Stop::Declined(reaction.to_owned()));
            }
        }
        Ok(())
    }

    /// Waits for this long, or with no limit for an answer, which it returns.
    fn listen(&mut self, pause: Option<Duration>) -> Result<Value, Stop> {
        let started = Instant::now();
        loop {
            let left = pause.map_or(Duration::MAX, |pause| pause.saturating_sub(started.elapsed()));
            match self.inbox.recv_timeout(left) {
                Err(RecvTimeoutError::Timeout) => return Ok(Value::Null),
                Err(RecvTimeoutError::Disconnected) => return Err(Stop::Interrupted),
                Ok(Message::Notification { method, .. }) if method == "session/cancel" => {
                    return Err(Stop::Interrupted);
                }
                Ok(Message::Request { id, method, .. }) => {
                    send(&Message::result(id, &self.speech.reply(&method)));
                    if method == "turn/interrupt" {
                        return Err(Stop::Interrupted);
                    }
                }
                Ok(Message::Response { outcome, .. }) if pause.is_none() => {
                    return Ok(outcome.map(|result| result.value()).unwrap_or_default());
                }
                Ok(_) => {}
            }
        }
    }
}
