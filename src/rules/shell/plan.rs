//! Every command that a script may run, whichever of them fail.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::syntax::{Command, Direction, Join, Node, Piece, Script, Word};
use super::wildcards::Glob;
use super::{
    ASSIGNMENT, EXPANSION, HIDDEN, KEYWORD, MAX_SHELLS, Obstacle, REDIRECTION, Step, TILDE,
    TOO_DEEP, WILDCARD, parser, shell_script,
};
use crate::rules::Place;
use crate::rules::programs::programs;
use crate::rules::warnings::hidden_character;

const TOO_LONG: Obstacle = "more commands or folders than can be followed";
const LEAVES: Obstacle = "a change to a folder that may be outside the project";
/// Each `cd` may fail, which doubles the states that the shell could be in.
const MAX_STATES: usize = 16;
/// Loops multiply, so all that is followed counts: commands, assignments, and wildcards tenfold.
const MAX_WORK: usize = 2_000;
const MAX_VALUE: usize = 4_096;
/// These run inside the shell, and may change any of its variables.
#[rustfmt::skip]
const SETS_VARIABLES: &[&str] = &[
    ".", "builtin", "command", "declare", "eval", "export", "getopts", "let", "local", "mapfile",
    "read", "readarray", "readonly", "source", "typeset", "unset",
];

pub struct Plan {
    pub steps: Vec<Step>,
    /// The script has only plain words, quotes and operators, and stays in the session's folder.
    pub is_plain: bool,
}

impl Plan {
    pub fn of(script: &str, folder: &Path, place: &Place) -> Result<Plan, Obstacle> {
        if hidden_character(script).is_some() {
            return Err(HIDDEN);
        }
        let is_plain = folder.starts_with(place.folder());
        let mut planner =
            Planner { place, plan: Plan { steps: Vec::new(), is_plain }, shells: 0, work: 0 };
        planner.shell(script, State { folder: folder.to_owned(), ..State::default() })?;
        Ok(planner.plan)
    }
}

/// What is known of the shell at one point of one way through the script.
#[derive(Clone, Default, PartialEq)]
struct State {
    folder: PathBuf,
    variables: BTreeMap<String, String>,
    own_files: Vec<PathBuf>,
}

/// The states that something may leave the shell in. Neither list is empty.
#[derive(Default)]
struct Outcome {
    succeeded: Vec<State>,
    failed: Vec<State>,
}

impl Outcome {
    fn either(states: Vec<State>) -> Outcome {
        Outcome { succeeded: states.clone(), failed: states }
    }

    fn add(&mut self, other: Outcome) {
        add_new(&mut self.succeeded, other.succeeded);
        add_new(&mut self.failed, other.failed);
    }

    fn all(mut self) -> Vec<State> {
        add_new(&mut self.succeeded, self.failed);
        self.succeeded
    }
}

fn add_new(states: &mut Vec<State>, more: Vec<State>) {
    for state in more {
        if !states.contains(&state) {
            states.push(state);
        }
    }
}

struct Planner<'a> {
    place: &'a Place,
    plan: Plan,
    shells: usize,
    work: usize,
}

impl Planner<'_> {
    fn spend(&mut self, work: usize) -> Result<(), Obstacle> {
        self.work += work;
        if self.work > MAX_WORK { Err(TOO_LONG) } else { Ok(()) }
    }

    fn shell(&mut self, text: &str, state: State) -> Result<(), Obstacle> {
        if self.shells > MAX_SHELLS {
            return Err(TOO_DEEP);
        }
        let parsed = parser::parse(text)?;
        self.plan.is_plain &= parsed.beyond_plain.is_none();
        self.shells += 1;
        self.script(&parsed.script, vec![State { variables: BTreeMap::new(), ..state }])?;
        self.shells -= 1;
        Ok(())
    }

    fn script(&mut self, script: &Script, states: Vec<State>) -> Result<Outcome, Obstacle> {
        let mut outcome = Outcome::either(states);
        for link in script {
            let states = match link.join {
                Join::Always => std::mem::take(&mut outcome).all(),
                Join::IfSucceeded => std::mem::take(&mut outcome.succeeded),
                Join::IfFailed => std::mem::take(&mut outcome.failed),
            };
            if states.len() > MAX_STATES {
                return Err(TOO_LONG);
            }
            for state in states {
                outcome.add(self.pipeline(&link.pipeline, &state)?);
            }
        }
        Ok(outcome)
    }

    fn pipeline(&mut self, nodes: &[Node], state: &State) -> Result<Outcome, Obstacle> {
        if let [node] = nodes {
            return self.node(node, state);
        }
        let mut after = Vec::new();
        for node in nodes {
            after = self.node(node, state)?.all();
        }
        // zsh keeps what a pipeline's last command does to the shell, and bash does not.
        if after.iter().any(|it| it.folder != state.folder || it.variables != state.variables) {
            add_new(&mut after, vec![state.clone()]);
        }
        Ok(Outcome::either(after))
    }

    fn node(&mut self, node: &Node, state: &State) -> Result<Outcome, Obstacle> {
        self.spend(1)?;
        match node {
            Node::Command(command) => self.command(command, state),
            Node::Subshell(script) => {
                self.script(script, vec![state.clone()])?;
                Ok(Outcome::either(vec![state.clone()]))
            }
            Node::If { condition, then, otherwise } => {
                let Outcome { succeeded, failed } = self.script(condition, vec![state.clone()])?;
                let mut outcome = self.script(then, succeeded)?;
                outcome.add(self.script(otherwise, failed)?);
                Ok(outcome)
            }
            Node::For { name, values, body } => self.for_loop(name, values, body, state),
        }
    }

    /// Each round is followed from the same state, so none may change what the next would see.
    fn for_loop(
        &mut self,
        name: &str,
        words: &[Word],
        body: &Script,
        state: &State,
    ) -> Result<Outcome, Obstacle> {
        let mut values = Step::default();
        for word in words {
            self.expand(word, state, false, &mut values)?;
        }
        let mut outside = state.clone();
        outside.variables.remove(name);
        let is_kept = |after: &State| {
            let has = |(name, value)| after.variables.get(name) == Some(value);
            after.folder == outside.folder && outside.variables.iter().all(has)
        };
        for value in values.words {
            let mut round = outside.clone();
            assign(name, value, &mut round)?;
            if !self.script(body, vec![round])?.all().iter().all(is_kept) {
                return Err(KEYWORD);
            }
        }
        Ok(Outcome::either(vec![outside]))
    }

    fn command(&mut self, command: &Command, state: &State) -> Result<Outcome, Obstacle> {
        let mut after = state.clone();
        for (name, word) in &command.assignments {
            let value = self.text(word, &after)?;
            if command.words.is_empty() {
                assign(name, value, &mut after)?;
            } else if !programs().may_set(name, &value) {
                return Err(ASSIGNMENT);
            }
        }
        if command.words.is_empty() {
            return Ok(Outcome::either(vec![after]));
        }
        let step = self.step(command, state, &mut after)?;
        if let Some(script) = shell_script(&step.words).filter(|_| step.matched.is_empty()) {
            if !command.redirections.is_empty() {
                return Err(REDIRECTION);
            }
            self.shell(script, state.clone())?;
            return Ok(Outcome::either(vec![after]));
        }
        let mut outcome = Outcome::either(vec![after]);
        match step.words[0].as_str() {
            "cd" | "pushd" | "popd" => outcome.succeeded[0].folder = self.destination(&step)?,
            "break" | "continue" => return Err(KEYWORD),
            "printf" if !step.words.iter().any(|it| it.starts_with("-v") || it.contains("%n")) => {}
            program if program == "printf" || SETS_VARIABLES.contains(&program) => {
                outcome.succeeded[0].variables.clear();
                outcome.failed[0].variables.clear();
            }
            _ => {}
        }
        self.plan.steps.push(step);
        Ok(outcome)
    }

    fn step(
        &mut self,
        command: &Command,
        state: &State,
        after: &mut State,
    ) -> Result<Step, Obstacle> {
        let (folder, own_files) = (state.folder.clone(), state.own_files.clone());
        let mut step = Step { folder, own_files, ..Step::default() };
        if !command.words[0].0.iter().all(|piece| matches!(piece, Piece::Text(_) | Piece::Home)) {
            return Err(EXPANSION);
        }
        for word in &command.words {
            // Only `echo` does the same with any text.
            let any_text = step.words.first().is_some_and(|program| program == "echo");
            self.expand(word, state, any_text, &mut step)?;
        }
        for (direction, word) in &command.redirections {
            let path = self.text(word, state)?;
            let target = step.resolve(&path, self.place);
            if *direction == Direction::From {
                if target.relative.is_none() && !step.own_files.contains(&target.absolute) {
                    return Err("a redirection from outside the folder");
                }
                step.inputs.push(path);
            } else if self.place.is_temporary(&target) {
                if *direction == Direction::Over && !after.own_files.contains(&target.absolute) {
                    after.own_files.push(target.absolute);
                }
                step.outputs.push(path);
            } else {
                return Err(REDIRECTION);
            }
        }
        Ok(step)
    }

    fn destination(&mut self, step: &Step) -> Result<PathBuf, Obstacle> {
        let [program, folder] = step.words.as_slice() else { return Err(LEAVES) };
        let target = step.resolve(folder, self.place);
        let is_named = program != "popd" && !folder.starts_with(['-', '+']);
        if !is_named || !step.matched.is_empty() || !self.place.is_in_project(&target) {
            return Err(LEAVES);
        }
        self.plan.is_plain &= target.relative.is_some();
        Ok(target.written)
    }

    /// Adds the words that this one becomes.
    fn expand(
        &mut self,
        word: &Word,
        state: &State,
        any_text: bool,
        step: &mut Step,
    ) -> Result<(), Obstacle> {
        let glob = self.fill_in(word, state, any_text)?;
        let written = glob.written();
        if !glob.is_wild() {
            step.words.push(written);
            return Ok(());
        }
        self.spend(10)?;
        let matches = glob.matches(&state.folder).filter(|_| !self.place.is_remote());
        let matches = matches.ok_or(WILDCARD)?;
        if matches.iter().any(|path| path.starts_with('-')) {
            return Err("a wildcard that matches a name like an option");
        }
        // A pattern that matches nothing stays as it is, and we may see matches that the shell does not.
        if !matches.is_empty() {
            step.matched.extend(matches.iter().chain([&written]).cloned());
        }
        step.words.extend([written].into_iter().chain(matches));
        Ok(())
    }

    fn text(&mut self, word: &Word, state: &State) -> Result<String, Obstacle> {
        let glob = self.fill_in(word, state, false)?;
        if glob.is_wild() { Err(WILDCARD) } else { Ok(glob.written()) }
    }

    fn fill_in(&mut self, word: &Word, state: &State, any_text: bool) -> Result<Glob, Obstacle> {
        let home = self.place.home().filter(|_| !self.place.is_remote()).and_then(Path::to_str);
        let mut glob = Glob::default();
        for piece in &word.0 {
            match piece {
                Piece::Text(text) => glob.push_text(text),
                Piece::Wildcard(wildcard) => glob.push_wildcard(wildcard),
                Piece::Home => glob.push_text(home.ok_or(TILDE)?),
                Piece::Variable { name, is_quoted } => {
                    let value = state.variables.get(name).map(String::as_str);
                    // Outside quotes, bash splits and expands a value, and zsh does not.
                    let is_one_word = |value: &&str| {
                        !value.is_empty()
                            && !value.contains([' ', '\t', '\n', '*', '?', '[', '(', '\\'])
                    };
                    let value = value.or(match name.as_str() {
                        "HOME" => home,
                        "PWD" => state.folder.to_str(),
                        _ => None,
                    });
                    glob.push_text(
                        value.filter(|it| *is_quoted || is_one_word(it)).ok_or(EXPANSION)?,
                    );
                }
                Piece::Unknown(script) => {
                    let is_wild = word.0.iter().any(|piece| matches!(piece, Piece::Wildcard(_)));
                    if !any_text || is_wild {
                        return Err(EXPANSION);
                    }
                    self.script(script, vec![state.clone()])?;
                    glob.push_text("…");
                }
            }
        }
        Ok(glob)
    }
}

fn assign(name: &str, value: String, state: &mut State) -> Result<(), Obstacle> {
    if !programs().may_set(name, &value) && !programs().is_script_variable(name) {
        return Err(ASSIGNMENT);
    }
    if value.len() > MAX_VALUE {
        return Err(TOO_LONG);
    }
    state.variables.insert(name.to_owned(), value);
    Ok(())
}
