//! Syntax colours. A growing block is highlighted again on every frame, so lines are remembered.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::mem;
use std::rc::Rc;
use std::sync::LazyLock;

use ratatui::style::Style;
use ratatui::text::Span;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxReference, SyntaxSet};

use crate::ui::theme::Theme;

/// Longer lines are minified code or data, on which the grammars' patterns are slow.
const MAX_LINE_BYTES: usize = 500;
const LINES_PER_GENERATION: usize = 2048;

type Role = fn(&Theme) -> Style;

const PLAIN: Role = |_| Style::new();

/// The first entry that is a prefix of a scope decides its role.
const ROLES: &[(&str, Role)] = &[
    ("comment", |theme| theme.syntax.comment),
    ("entity.name.tag.yaml entity.name.tag.toml", |theme| theme.syntax.property),
    ("variable.other.member entity.other.attribute-name", |theme| theme.syntax.property),
    ("support.type.property-name meta.mapping.key", |theme| theme.syntax.property),
    ("string markup.raw", |theme| theme.syntax.string),
    ("constant support.constant variable.language", |theme| theme.syntax.constant),
    ("keyword.operator.word keyword.operator.logical.python", |theme| theme.syntax.keyword),
    ("keyword.operator", |theme| theme.syntax.operator),
    ("keyword storage entity.name.tag", |theme| theme.syntax.keyword),
    ("entity.name.function variable.function", |theme| theme.syntax.function),
    ("support.function support.macro variable.annotation", |theme| theme.syntax.function),
    ("markup.heading entity.name.section meta.diff", |theme| theme.syntax.function),
    ("entity.name entity.other support.type support.class", |theme| theme.syntax.type_name),
    ("markup.inserted", |theme| theme.added),
    ("markup.deleted", |theme| theme.removed),
    ("meta.interpolation meta.template.expression", PLAIN),
];

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);

static SCOPES: LazyLock<Vec<(Scope, Role)>> = LazyLock::new(|| {
    let scopes = ROLES.iter().flat_map(|&(names, role)| {
        names.split(' ').filter_map(move |name| Some((Scope::new(name).ok()?, role)))
    });
    scopes.collect()
});

#[derive(Default)]
pub struct Highlighter {
    /// All stays plain for now. Loading the grammars would double the time to the first transcript.
    is_held_back: bool,
    hasher: RandomState,
    /// The last name that was looked up, since a search takes longer than colouring a known line.
    found: (String, Option<&'static SyntaxReference>),
    /// Keyed on the language, the line and all lines before it.
    recent: HashMap<u64, Rc<Parsed>>,
    /// Dropped when `recent` is next full, apart from the lines that are used before then.
    older: HashMap<u64, Rc<Parsed>>,
}

/// A line's tokens, as the offsets where they end, and the parser's state after it.
struct Parsed {
    tokens: Vec<(usize, Role)>,
    state: ParseState,
    scopes: ScopeStack,
}

impl Highlighter {
    pub fn held_back() -> Highlighter {
        Highlighter { is_held_back: true, ..Highlighter::default() }
    }

    /// The spans of each of `lines`, which are consecutive and already safe to print.
    pub fn lines(
        &mut self,
        language_or_path: &str,
        lines: &[&str],
        theme: &Theme,
    ) -> Vec<Vec<Span<'static>>> {
        let unstyled = |line: &str| vec![Span::raw(line.to_owned())];
        let Some(syntax) = self.syntax(language_or_path) else {
            return lines.iter().map(|line| unstyled(line)).collect();
        };
        let mut key = self.hasher.hash_one(&syntax.name);
        let mut parsed = Rc::new(Parsed::start(syntax));
        let highlight = |&line: &&str| {
            if line.len() > MAX_LINE_BYTES {
                return unstyled(line);
            }
            key = self.hasher.hash_one((key, line));
            parsed = self.remember(key, || parsed.next(line));
            parsed.spans(line, theme)
        };
        lines.iter().map(highlight).collect()
    }

    fn syntax(&mut self, language_or_path: &str) -> Option<&'static SyntaxReference> {
        if !self.is_held_back && self.found.0 != language_or_path {
            self.found = (language_or_path.to_owned(), find_syntax(language_or_path));
        }
        self.found.1
    }

    fn remember(&mut self, key: u64, parse: impl FnOnce() -> Parsed) -> Rc<Parsed> {
        if self.recent.len() >= LINES_PER_GENERATION {
            self.older = mem::take(&mut self.recent);
        }
        let recall = || self.older.remove(&key).unwrap_or_else(|| Rc::new(parse()));
        Rc::clone(self.recent.entry(key).or_insert_with(recall))
    }
}

impl Parsed {
    fn start(syntax: &SyntaxReference) -> Self {
        Self { tokens: Vec::new(), state: ParseState::new(syntax), scopes: ScopeStack::new() }
    }

    fn next(&self, line: &str) -> Self {
        let (mut state, mut scopes) = (self.state.clone(), self.scopes.clone());
        let mut tokens = Vec::new();
        let mut start = 0;
        // A grammar that fails costs only colour.
        let changes = state.parse_line(&format!("{line}\n"), &SYNTAXES).unwrap_or_default();
        for (offset, change) in changes {
            let end = offset.min(line.len());
            if start < end {
                tokens.push((end, role(&scopes)));
                start = end;
            }
            if scopes.apply(&change).is_err() {
                break;
            }
        }
        if start < line.len() {
            tokens.push((line.len(), role(&scopes)));
        }
        Self { tokens, state, scopes }
    }

    fn spans(&self, line: &str, theme: &Theme) -> Vec<Span<'static>> {
        let mut start = 0;
        let runs = self.tokens.chunk_by(|(_, left), (_, right)| left(theme) == right(theme));
        let spans = runs.filter_map(<[_]>::last).map(|&(end, role)| {
            Span::styled(line[mem::replace(&mut start, end)..end].to_owned(), role(theme))
        });
        spans.collect()
    }
}

fn role(scopes: &ScopeStack) -> Role {
    let role_of = |scope: &Scope| SCOPES.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope));
    scopes.as_slice().iter().rev().find_map(role_of).map_or(PLAIN, |&(_, role)| role)
}

fn find_syntax(language_or_path: &str) -> Option<&'static SyntaxReference> {
    let name = language_or_path.rsplit('/').next()?;
    let token = match name {
        "" | "text" | "txt" | "plain" | "plaintext" => return None,
        "shell" | "console" => "bash",
        "jsx" => "tsx",
        "jsonc" | "jsonl" | "json5" => "json",
        "golang" => "go",
        "csharp" => "cs",
        _ => name,
    };
    let by_extension = || SYNTAXES.find_syntax_by_extension(name.rsplit_once('.')?.1);
    SYNTAXES.find_syntax_by_token(token).or_else(by_extension)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_language_is_found_by_name_or_by_path() {
        let theme = Theme::dark();
        for language in ["rust", "Rust", "rs", "src/ui/main.rs"] {
            let lines = Highlighter::default().lines(language, &["fn main() {}"], &theme);
            assert_eq!(lines[0][0], Span::styled("fn", theme.syntax.keyword), "{language}");
        }
    }

    #[test]
    fn a_line_depends_on_those_before_it() {
        let (mut highlighter, theme) = (Highlighter::default(), Theme::dark());
        highlighter.lines("rust", &["", "let"], &theme);
        let lines = highlighter.lines("rust", &["/*", "let"], &theme);
        assert_eq!(lines[1], [Span::styled("let", theme.syntax.comment)]);
    }

    #[test]
    fn long_lines_and_unknown_languages_stay_plain() {
        let (mut highlighter, theme) = (Highlighter::default(), Theme::dark());
        let long = "let x = 1; ".repeat(100);
        assert_eq!(highlighter.lines("rust", &[&long], &theme), [[Span::raw(&long)]]);
        assert_eq!(highlighter.lines("klingon", &["let"], &theme), [[Span::raw("let")]]);
    }

    #[test]
    fn the_memo_is_bounded() {
        let mut highlighter = Highlighter::default();
        highlighter.lines("json", &[""; 3 * LINES_PER_GENERATION], &Theme::dark());
        assert!(highlighter.recent.len() + highlighter.older.len() <= 2 * LINES_PER_GENERATION);
    }
}
