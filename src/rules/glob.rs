//! Matching the patterns of edit and MCP rules.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use super::{Place, quoted};

/// An edit pattern, anchored in a place.
pub struct PathPattern {
    base: PathBuf,
    /// What is left of the pattern below `base`.
    text: String,
    matcher: GlobMatcher,
}

impl PathPattern {
    pub fn new(pattern: &str, place: &Place) -> Option<PathPattern> {
        let (mut base, mut rest) = match (pattern.strip_prefix("~/"), pattern.strip_prefix('/')) {
            (Some(rest), _) => (place.home()?, rest),
            (_, Some(rest)) => (Path::new("/"), rest),
            _ => (place.folder(), pattern.trim_start_matches("./")),
        };
        while let Some(below) = rest.strip_prefix("../") {
            (base, rest) = (base.parent().unwrap_or(base), below);
        }
        let is_folder = rest.is_empty() || rest.ends_with('/');
        let text = if is_folder { format!("{rest}**") } else { rest.to_owned() };
        Some(PathPattern { base: base.to_owned(), matcher: compile(&text).ok()?, text })
    }

    /// Whether the pattern spells out this very path, with no wildcard.
    pub fn names(&self, path: &Path) -> bool {
        let below = path.strip_prefix(&self.base).ok().and_then(Path::to_str);
        below.is_some_and(|below| {
            globset::escape(below) == self.text || (below == self.text && !below.contains('*'))
        })
    }

    pub fn matches(&self, path: &Path) -> bool {
        match path.strip_prefix(&self.base) {
            Ok(below) => self.matcher.is_match(below) || self.names(path),
            Err(_) => self.text.starts_with("**") && self.matcher.is_match(path),
        }
    }
}

fn compile(glob: &str) -> Result<GlobMatcher, globset::Error> {
    let mut builder = GlobBuilder::new(glob);
    builder.literal_separator(true).case_insensitive(crate::platform::IGNORES_CASE);
    Ok(builder.build()?.compile_matcher())
}

pub fn validate(pattern: &str) -> Result<(), String> {
    if pattern.trim().is_empty() {
        return Err("the path is empty; write a file or a glob, as in \"src/**\"".into());
    }
    compile(pattern).map(drop).map_err(|error| {
        format!(
            "{} is not a glob ({}); write one like \"src/**\" or \"**/*.md\"",
            quoted(pattern),
            error.kind()
        )
    })
}

/// The halves are matched apart, so that a name with a slash cannot pose as another server's.
pub fn matches_tool(pattern: &str, server: &str, tool: &str) -> bool {
    pattern.split_once('/').is_some_and(|(servers, tools)| {
        matches_stars(servers, server) && matches_stars(tools, tool)
    })
}

fn matches_stars(pattern: &str, name: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(prefix).and_then(|name| name.strip_suffix(suffix));
    between.is_some_and(|between| {
        middle.split('*').try_fold(between, |left, piece| Some(left.split_once(piece)?.1)).is_some()
    })
}
