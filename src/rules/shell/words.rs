//! From text to one word: quotes, wildcards and the few expansions that can be followed.

use super::here_document::substituted_text;
use super::parser::Parser;
use super::syntax::{Piece, Script, Word};
use super::{BRACKETS, EXPANSION, OPEN_QUOTE, Obstacle, REDIRECTION, TILDE, WILDCARD};

/// The variable's name that the text begins with.
pub fn name_at(text: &str) -> Option<&str> {
    let length = text.bytes().take_while(|c| c.is_ascii_alphanumeric() || *c == b'_').count();
    (length > 0 && !text.as_bytes()[0].is_ascii_digit()).then(|| &text[..length])
}

pub fn word(parser: &mut Parser) -> Result<Word, Obstacle> {
    let mut word = Word::default();
    while !parser.at_word_end() {
        if parser.rest.starts_with(['<', '>']) {
            // A number that touches the arrow may be a descriptor or a word, depending on the shell.
            let is_number = |text: String| text.bytes().all(|byte| byte.is_ascii_digit());
            let is_unclear = word.0.is_empty() || word.literal().is_some_and(is_number);
            return if is_unclear { Err(REDIRECTION) } else { Ok(word) };
        }
        match parser.next().ok_or(OPEN_QUOTE)? {
            '\'' => {
                let (text, rest) = parser.rest.split_once('\'').ok_or(OPEN_QUOTE)?;
                word.push_text(text);
                parser.rest = rest;
            }
            '"' => double_quotes(parser, &mut word)?,
            '\\' => match parser.next() {
                Some('\n') | None => return Err("a backslash that ends a line in mid-word"),
                Some(c) => word.push_char(c),
            },
            '$' => word.0.push(variable(parser, false)?),
            c => unquoted(c, parser, &mut word)?,
        }
    }
    Ok(word)
}

fn unquoted(c: char, parser: &mut Parser, word: &mut Word) -> Result<(), Obstacle> {
    let so_far = match word.0.last() {
        Some(Piece::Text(text)) => text.as_str(),
        _ => "",
    };
    let is_first = word.0.len() <= 1 && so_far.is_empty();
    let is_alone = word.0.is_empty() && parser.at_word_end();
    match c {
        '`' => return Err(EXPANSION),
        '(' | '}' => return Err(BRACKETS),
        '[' | ']' if is_alone => parser.note(WILDCARD),
        ']' => return Err(WILDCARD),
        '*' | '?' | '[' => {
            parser.note(WILDCARD);
            let class = if c == '[' { enclosed(parser, ']').ok_or(WILDCARD)? } else { "" };
            word.0.push(Piece::Wildcard(format!("{c}{class}")));
            return Ok(());
        }
        // Braces with no comma or range stand for themselves, as in `stash@{0}`.
        '{' => {
            parser.note(BRACKETS);
            word.push_text(&format!("{c}{}", enclosed(parser, '}').ok_or(BRACKETS)?));
            return Ok(());
        }
        '!' => parser.note("an unquoted !"),
        '~' if word.0.is_empty() && (parser.at_word_end() || parser.rest.starts_with('/')) => {
            parser.note(TILDE);
            word.0.push(Piece::Home);
            return Ok(());
        }
        '~' if is_first || so_far.ends_with(['=', ':']) => return Err(TILDE),
        // zsh expands `=name` to a program's path, and `^name` to every other file.
        '=' if is_first && parser.rest.starts_with('=') => parser.note(EXPANSION),
        '=' | '^' if is_first && !parser.at_word_end() => return Err(EXPANSION),
        _ if c.is_control() || c.is_whitespace() => return Err("an unusual character"),
        _ => {}
    }
    word.push_char(c);
    Ok(())
}

/// Reads letters, digits and hyphens up to and with `closer`.
fn enclosed<'a>(parser: &mut Parser<'a>, closer: char) -> Option<&'a str> {
    let inside = parser.rest.bytes().take_while(|c| c.is_ascii_alphanumeric() || *c == b'-');
    let length = inside.count();
    let is_closed = parser.rest[length..].starts_with(closer) && (length > 0 || closer == '}');
    let (text, rest) = is_closed.then(|| parser.rest.split_at(length + 1))?;
    parser.rest = rest;
    Some(text)
}

fn double_quotes(parser: &mut Parser, word: &mut Word) -> Result<(), Obstacle> {
    word.push_text("");
    loop {
        match parser.next().ok_or(OPEN_QUOTE)? {
            '"' => return Ok(()),
            '`' => return Err(EXPANSION),
            // These dollars begin nothing, as in the pattern "end$".
            '$' if parser.rest.starts_with(['"', '\\', '|', ')', ' ', '/']) => {
                if parser.rest.starts_with("\\\n") {
                    return Err(EXPANSION);
                }
                parser.note(EXPANSION);
                word.push_char('$');
            }
            '$' if parser.eat("(") => {
                parser.note(EXPANSION);
                match substituted_text(parser.rest) {
                    Some((text, rest)) => {
                        word.push_text(text);
                        parser.rest = rest;
                    }
                    None => word.0.push(Piece::Unknown(parser.substitution()?)),
                }
            }
            '$' => word.0.push(variable(parser, true)?),
            '\\' => match parser.next().ok_or(OPEN_QUOTE)? {
                '\n' => {}
                c @ ('$' | '`' | '"' | '\\') => word.push_char(c),
                c => word.push_text(&format!("\\{c}")),
            },
            c => word.push_char(c),
        }
    }
}

/// Reads what follows a `$`.
fn variable(parser: &mut Parser, is_quoted: bool) -> Result<Piece, Obstacle> {
    parser.note(EXPANSION);
    let is_status = parser.eat("?") || parser.eat("{PIPESTATUS[0]}");
    let is_braced = !is_status && parser.eat("{");
    let name = if is_status { "" } else { name_at(parser.rest).ok_or(EXPANSION)? };
    parser.rest = &parser.rest[name.len()..];
    // zsh reads `$a:h` and `$a[1]` as parts of the value, and a joined line may lengthen the name.
    let has_modifier = parser
        .rest
        .strip_prefix(':')
        .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '&'));
    let goes_on = parser.rest.starts_with(|c: char| c == '[' || c.is_alphanumeric())
        || parser.rest.starts_with("\\\n");
    if if is_braced { !parser.eat("}") } else { has_modifier || goes_on } {
        return Err(EXPANSION);
    }
    Ok(match is_status {
        true => Piece::Unknown(Script::new()),
        false => Piece::Variable { name: name.to_owned(), is_quoted },
    })
}
