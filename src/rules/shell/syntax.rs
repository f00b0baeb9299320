//! A script as it is written.

pub type Script = Vec<Link>;

/// A pipeline, and what must have become of the one before it.
pub struct Link {
    pub join: Join,
    pub pipeline: Vec<Node>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Join {
    Always,
    IfSucceeded,
    IfFailed,
}

pub enum Node {
    Command(Command),
    Subshell(Script),
    For { name: String, values: Vec<Word>, body: Script },
    If { condition: Script, then: Script, otherwise: Script },
}

#[derive(Default)]
pub struct Command {
    pub assignments: Vec<(String, Word)>,
    pub words: Vec<Word>,
    /// The redirections that name a file other than `/dev/null`.
    pub redirections: Vec<(Direction, Word)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    From,
    Over,
    Onto,
}

#[derive(Default)]
pub struct Word(pub Vec<Piece>);

pub enum Piece {
    Text(String),
    /// `*`, `?` or `[…]`.
    Wildcard(String),
    Home,
    Variable {
        name: String,
        is_quoted: bool,
    },
    /// An exit status, or with a script what that prints. Neither is known beforehand.
    Unknown(Script),
}

impl Word {
    pub fn push_text(&mut self, text: &str) {
        match self.0.last_mut() {
            Some(Piece::Text(last)) => last.push_str(text),
            _ => self.0.push(Piece::Text(text.to_owned())),
        }
    }

    pub fn push_char(&mut self, c: char) {
        self.push_text(c.encode_utf8(&mut [0; 4]));
    }

    /// Its text, if the shell expands nothing in it.
    pub fn literal(&self) -> Option<String> {
        match self.0.as_slice() {
            [Piece::Text(text)] => Some(text.clone()),
            _ => None,
        }
    }
}
