//! From text to commands: operators, compound commands and redirections.

use super::here_document::HereDocument;
use super::syntax::{Command, Direction, Join, Link, Node, Script};
use super::words::{self, name_at};
use super::{ASSIGNMENT, BRACKETS, KEYWORD, KEYWORDS, Obstacle, REDIRECTION};

const HERE_DOCUMENT: Obstacle = "a here-document that is not plain data";
const STRAY_OPERATOR: Obstacle = "an operator with no command beside it";
/// Compound commands within one another. The bound keeps the stack small.
const MAX_DEPTH: usize = 16;

pub struct Parsed {
    pub script: Script,
    /// The first thing in it that is more than plain words, quotes and operators.
    pub beyond_plain: Option<Obstacle>,
    pub is_redirected: bool,
}

pub fn parse(text: &str) -> Result<Parsed, Obstacle> {
    let mut parser = Parser { rest: text, ..Parser::default() };
    let script = parser.script(&[])?;
    if !parser.announced.is_empty() {
        return Err(HERE_DOCUMENT);
    }
    Ok(Parsed { script, beyond_plain: parser.beyond_plain, is_redirected: parser.is_redirected })
}

#[derive(Default)]
pub struct Parser<'a> {
    pub rest: &'a str,
    beyond_plain: Option<Obstacle>,
    is_redirected: bool,
    /// The bodies of these follow the present line.
    announced: Vec<HereDocument<'a>>,
    depth: usize,
    is_in_substitution: bool,
}

impl Parser<'_> {
    pub fn note(&mut self, beyond_plain: Obstacle) {
        self.beyond_plain.get_or_insert(beyond_plain);
    }

    pub fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    pub fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).inspect(|rest| self.rest = rest).is_some()
    }

    pub fn at_word_end(&self) -> bool {
        ends_word(self.rest)
    }

    fn at_keyword(&self, keyword: &str) -> bool {
        self.rest.strip_prefix(keyword).is_some_and(|rest| keyword == ")" || ends_word(rest))
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.at_keyword(keyword) && self.eat(keyword)
    }

    fn skip_blanks(&mut self) -> Result<(), Obstacle> {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.rest.starts_with('#') {
            self.note("a comment");
            // Old shells look for a substitution's `)` in its comments too.
            if self.is_in_substitution {
                return Err("a comment");
            }
            self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..];
        }
        Ok(())
    }

    fn skip_lines(&mut self) -> Result<(), Obstacle> {
        self.skip_blanks()?;
        while self.eat("\n") {
            for document in std::mem::take(&mut self.announced) {
                self.rest = document.data(self.rest).ok_or(HERE_DOCUMENT)?.1;
            }
            self.skip_blanks()?;
        }
        Ok(())
    }

    fn at_command_end(&self) -> bool {
        self.rest.is_empty()
            || self.rest.starts_with(['\n', ';', '|', ')'])
            || self.rest.starts_with('&') && !self.rest.starts_with("&>")
    }

    /// Reads up to one of the closers, or with none to the end of the text.
    fn script(&mut self, closers: &[&str]) -> Result<Script, Obstacle> {
        let (mut script, mut join) = (Script::new(), Join::Always);
        loop {
            self.skip_lines()?;
            let is_closed = closers.iter().any(|closer| self.at_keyword(closer));
            if join == Join::Always && (is_closed || self.rest.is_empty()) {
                let is_whole = closers.is_empty() || is_closed && !script.is_empty();
                return if is_whole { Ok(script) } else { Err(STRAY_OPERATOR) };
            }
            script.push(Link { join, pipeline: self.pipeline()? });
            join = if self.eat("&&") {
                Join::IfSucceeded
            } else if self.eat("||") {
                Join::IfFailed
            } else if self.eat("&") {
                return Err("a background job");
            } else if self.rest.starts_with(')') && !closers.contains(&")") {
                return Err(BRACKETS);
            } else {
                self.eat(";");
                Join::Always
            };
        }
    }

    fn inner_script(&mut self, closers: &[&str]) -> Result<Script, Obstacle> {
        if self.depth == MAX_DEPTH {
            return Err(BRACKETS);
        }
        self.depth += 1;
        let script = self.script(closers)?;
        self.depth -= 1;
        Ok(script)
    }

    fn closed_script(&mut self, closer: &str) -> Result<Script, Obstacle> {
        let script = self.inner_script(&[closer])?;
        self.eat(closer);
        Ok(script)
    }

    /// Reads what follows a `$(`.
    pub fn substitution(&mut self) -> Result<Script, Obstacle> {
        if !self.announced.is_empty() || self.rest.starts_with('(') {
            return Err(super::EXPANSION);
        }
        let was_inside = std::mem::replace(&mut self.is_in_substitution, true);
        let script = self.closed_script(")")?;
        self.is_in_substitution = was_inside;
        Ok(script)
    }

    fn pipeline(&mut self) -> Result<Vec<Node>, Obstacle> {
        if self.eat_keyword("time") {
            self.note(KEYWORD);
            self.skip_blanks()?;
        }
        let mut nodes = vec![self.node()?];
        while !self.rest.starts_with("||") && self.eat("|") {
            self.skip_lines()?;
            nodes.push(self.node()?);
        }
        Ok(nodes)
    }

    fn node(&mut self) -> Result<Node, Obstacle> {
        let node = if !self.rest.starts_with("((") && self.eat("(") {
            self.note(BRACKETS);
            Node::Subshell(self.closed_script(")")?)
        } else if self.eat_keyword("for") {
            self.for_loop()?
        } else if self.eat_keyword("if") {
            self.condition()?
        } else {
            return self.command().map(Node::Command);
        };
        let mut after = Command::default();
        self.skip_blanks()?;
        while self.redirection(&mut after)? {
            self.skip_blanks()?;
        }
        if after.redirections.is_empty() && self.at_command_end() { Ok(node) } else { Err(KEYWORD) }
    }

    fn for_loop(&mut self) -> Result<Node, Obstacle> {
        self.note(KEYWORD);
        self.skip_blanks()?;
        let name = name_at(self.rest).ok_or(KEYWORD)?.to_owned();
        self.eat(&name);
        self.skip_blanks()?;
        self.eat_keyword("in").then_some(()).ok_or(KEYWORD)?;
        let mut values = Vec::new();
        self.skip_blanks()?;
        while !self.at_command_end() {
            values.push(words::word(self)?);
            self.skip_blanks()?;
        }
        self.eat(";");
        self.skip_lines()?;
        if values.is_empty() || !self.eat_keyword("do") {
            return Err(KEYWORD);
        }
        Ok(Node::For { name, values, body: self.closed_script("done")? })
    }

    fn condition(&mut self) -> Result<Node, Obstacle> {
        self.note(KEYWORD);
        let condition = self.closed_script("then")?;
        let then = self.inner_script(&["else", "fi"])?;
        let has_else = self.eat_keyword("else");
        let otherwise = if has_else { self.inner_script(&["fi"])? } else { Script::new() };
        self.eat("fi");
        Ok(Node::If { condition, then, otherwise })
    }

    fn command(&mut self) -> Result<Command, Obstacle> {
        let mut command = Command::default();
        while !self.at_command_end() {
            let name = name_at(self.rest).filter(|name| self.rest[name.len()..].starts_with('='));
            if let Some(name) = name.filter(|_| command.words.is_empty()) {
                self.note(ASSIGNMENT);
                self.rest = &self.rest[name.len() + 1..];
                command.assignments.push((name.to_owned(), words::word(self)?));
            } else if command.words.is_empty() || !self.redirection(&mut command)? {
                command.words.push(words::word(self)?);
            }
            self.skip_blanks()?;
        }
        match command.words.first().map(|program| program.literal()) {
            None if command.assignments.is_empty() => Err(STRAY_OPERATOR),
            Some(Some(program)) if program.contains('=') => Err(ASSIGNMENT),
            Some(Some(program)) if KEYWORDS.contains(&program.as_str()) => Err(KEYWORD),
            _ => Ok(command),
        }
    }

    /// Reads a redirection, if one is next.
    fn redirection(&mut self, command: &mut Command) -> Result<bool, Obstacle> {
        let takes_both = self.rest.starts_with("&>");
        if takes_both || self.rest.starts_with("1>") || self.rest.starts_with("2>") {
            self.next();
        }
        if !self.rest.starts_with(['<', '>']) {
            return Ok(false);
        }
        self.is_redirected = true;
        if !takes_both && (self.eat(">&1") || self.eat(">&2")) {
            return if self.at_word_end() { Ok(true) } else { Err(REDIRECTION) };
        }
        if self.eat("<<") {
            self.note(REDIRECTION);
            let announced = HereDocument::announced(self.rest).filter(|_| !self.is_in_substitution);
            let (document, rest) = announced.ok_or(HERE_DOCUMENT)?;
            self.announced.push(document);
            self.rest = rest;
            return Ok(true);
        }
        let arrows = [(">>", Direction::Onto), (">", Direction::Over), ("<", Direction::From)];
        let (_, direction) =
            arrows.into_iter().find(|(arrow, _)| self.eat(arrow)).ok_or(REDIRECTION)?;
        self.rest = self.rest.trim_start_matches([' ', '\t']);
        if self.at_word_end() || self.rest.starts_with(['#', '!', '(']) {
            return Err(REDIRECTION);
        }
        let is_discarded = self.eat_keyword("/dev/null");
        if !is_discarded {
            command.redirections.push((direction, words::word(self)?));
        }
        if !is_discarded || takes_both || direction == Direction::Onto {
            self.note(REDIRECTION);
        }
        self.skip_blanks()?;
        // To a POSIX shell, `a &>f b` is a background job and then the command `b`.
        if takes_both && !self.at_command_end() { Err(REDIRECTION) } else { Ok(true) }
    }
}

fn ends_word(rest: &str) -> bool {
    rest.is_empty() || rest.starts_with([' ', '\t', '\n', ';', '&', '|', ')'])
}
