//! Here-documents: where one ends, and whether its lines are mere data.

pub struct HereDocument<'a> {
    delimiter: &'a str,
    is_quoted: bool,
    strips_tabs: bool,
}

impl<'a> HereDocument<'a> {
    /// Reads what follows `<<`, and returns the text after the delimiter too.
    pub fn announced(text: &'a str) -> Option<(HereDocument<'a>, &'a str)> {
        let strips_tabs = text.starts_with('-');
        let text = text[usize::from(strips_tabs)..].trim_start_matches([' ', '\t']);
        let quote = text.chars().next().filter(|c| matches!(c, '\'' | '"' | '\\'));
        let text = &text[quote.map_or(0, char::len_utf8)..];
        let length = text.bytes().take_while(|c| c.is_ascii_alphanumeric() || *c == b'_').count();
        let (delimiter, rest) = text.split_at(length);
        let rest = match quote {
            Some(quote @ ('\'' | '"')) => rest.strip_prefix(quote)?,
            _ => rest,
        };
        let is_whole = !delimiter.is_empty() && rest.starts_with([' ', '\t', '\n', ';', '&', '|']);
        let document = HereDocument { delimiter, is_quoted: quote.is_some(), strips_tabs };
        is_whole.then_some((document, rest))
    }

    /// Splits the lines after the command into the body and what follows its last line.
    pub fn lines<'t>(&self, lines: &'t str) -> Option<(&'t str, &'t str)> {
        let mut start = 0;
        for line in lines.split_inclusive('\n') {
            let text = if self.strips_tabs { line.trim_start_matches('\t') } else { line };
            match text.strip_prefix(self.delimiter) {
                Some("" | "\n") => return Some((&lines[..start], &lines[start + line.len()..])),
                // Inside a substitution, bash also ends it at a line such as `EOF)`.
                Some(more) if more.contains(')') => return None,
                // With no quotes, a backslash joins lines before the delimiter is looked for.
                _ if !self.is_quoted && line.ends_with("\\\n") => return None,
                _ => start += line.len(),
            }
        }
        None
    }

    pub fn is_data(&self, body: &str) -> bool {
        self.is_quoted || !body.contains(['$', '`', '\\'])
    }

    /// The same as `lines`, if the shell expands nothing in the body.
    pub fn data<'t>(&self, lines: &'t str) -> Option<(&'t str, &'t str)> {
        self.lines(lines).filter(|(body, _)| self.is_data(body))
    }
}

/// Reads `cat <<'EOF' … EOF )` after a `$(`: the text that it stands for, and what follows.
pub fn substituted_text(text: &str) -> Option<(&str, &str)> {
    let blanks = [' ', '\t'];
    let command = text.trim_start_matches(blanks).strip_prefix("cat")?.trim_start_matches(blanks);
    let (document, rest) = HereDocument::announced(command.strip_prefix("<<")?)?;
    let (body, rest) = document.data(rest.trim_start_matches(blanks).strip_prefix('\n')?)?;
    let rest = rest.trim_start_matches([' ', '\t', '\n']).strip_prefix(')')?;
    let is_exact = !document.strips_tabs && ![false, true].iter().any(|&it| escapes(body, it));
    is_exact.then_some((body.trim_end_matches('\n'), rest))
}

/// The bash of macOS, 3.2, finds a substitution's end by its parentheses and quotes alone. Past a
/// stray `)` it takes the body for text in double quotes, where it may run something.
fn escapes(body: &str, skips_comments: bool) -> bool {
    let (mut depth, mut closer, mut previous) = (0, None, '\n');
    let mut chars = body.chars();
    while let Some(c) = chars.next() {
        match (closer, c) {
            (Some(end), _) if c == end => closer = None,
            (None | Some('"' | '`'), '\\') => drop(chars.next()),
            (None, '\'' | '"' | '`') => closer = Some(c),
            (None, '#') if skips_comments && previous.is_whitespace() => closer = Some('\n'),
            (None, '(') => depth += 1,
            (None, ')') if depth == 0 => return chars.as_str().contains(['"', '`', '$']),
            (None, ')') => depth -= 1,
            _ => {}
        }
        previous = c;
    }
    false
}
