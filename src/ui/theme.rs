//! Styles named by meaning. Prose has none: it keeps the terminal's own colours.

use std::path::Path;
use std::{env, fs, io};

use ratatui::style::{Color, Modifier, Style};
use toml::{Table, Value};

#[derive(Clone, Debug, Default)]
pub struct Theme {
    pub dim: Style,
    /// Borders, rules and line numbers.
    pub faint: Style,
    /// Focus, and the user's prompts.
    pub accent: Style,
    pub working: Style,
    pub ok: Style,
    /// Something needs the user.
    pub attention: Style,
    pub error: Style,
    pub money: Style,
    pub heading: Style,
    pub link: Style,
    /// Inline code.
    pub code: Style,
    pub code_block: Style,
    /// The background of bars, dialogs and the user's prompts.
    pub surface: Style,
    pub selection: Style,
    pub added: Style,
    pub removed: Style,
    pub added_line: Style,
    pub removed_line: Style,
    pub added_word: Style,
    pub removed_word: Style,
    pub syntax: Syntax,
}

#[derive(Clone, Debug, Default)]
pub struct Syntax {
    pub keyword: Style,
    pub string: Style,
    pub comment: Style,
    pub constant: Style,
    pub function: Style,
    pub type_name: Style,
    pub property: Style,
    pub operator: Style,
}

/// How many colours the terminal shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colors {
    None,
    Ansi16,
    Ansi256,
    Rgb,
}

impl Colors {
    pub fn detect() -> Self {
        let variable = |name| env::var(name).unwrap_or_default();
        Self::from_variables(&variable("NO_COLOR"), &variable("COLORTERM"), &variable("TERM"))
    }

    fn from_variables(no_color: &str, colorterm: &str, term: &str) -> Self {
        // ssh passes TERM on but not COLORTERM.
        const RGB_TERMS: [&str; 6] = ["direct", "kitty", "ghostty", "alacritty", "wezterm", "foot"];
        if !no_color.is_empty() || term == "dumb" {
            Self::None
        } else if matches!(colorterm, "truecolor" | "24bit")
            || RGB_TERMS.iter().any(|name| term.contains(name))
        {
            Self::Rgb
        } else if term.contains("256") {
            Self::Ansi256
        } else {
            Self::Ansi16
        }
    }
}

/// Whether the terminal's own background is dark or light.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Background {
    Dark,
    Light,
}

impl Background {
    /// The guess that holds until the terminal has answered, or if it never does.
    pub fn guess() -> Background {
        Self::of_variable(&env::var("COLORFGBG").unwrap_or_default())
    }

    fn of_variable(colorfgbg: &str) -> Background {
        match colorfgbg.rsplit(';').next().and_then(|index| index.parse().ok()) {
            Some(7 | 9..=15_u8) => Background::Light,
            _ => Background::Dark,
        }
    }

    /// Reads `rgb:RRRR/GGGG/BBBB`, where each part has one to four digits.
    pub fn of_colour(colour: &str) -> Option<Background> {
        let mut parts = colour.strip_prefix("rgb:").or(colour.strip_prefix("rgba:"))?.split('/');
        let mut brightness = 0.0;
        for weight in [0.299, 0.587, 0.114] {
            let digits = parts.next().filter(|digits| digits.len() <= 4)?;
            let value = u32::from_str_radix(digits, 16).ok()?;
            brightness += weight * f64::from(value) / f64::from((1 << (4 * digits.len())) - 1);
        }
        Some(if brightness > 0.5 { Background::Light } else { Background::Dark })
    }

    pub fn theme_name(self) -> &'static str {
        match self {
            Background::Dark => "dark",
            Background::Light => "light",
        }
    }
}

const SOURCES: [&str; 4] = [
    include_str!("../../assets/themes/dark.toml"),
    include_str!("../../assets/themes/light.toml"),
    include_str!("../../assets/themes/ansi.toml"),
    include_str!("../../assets/themes/colorblind.toml"),
];

impl Theme {
    pub const NAMES: [&str; 4] = ["dark", "light", "ansi", "colorblind"];

    pub fn dark() -> Theme {
        Self::built_in("dark").expect("dark is built in")
    }

    /// A built-in theme, or `user_dir/NAME.toml` laid over its `base`.
    pub fn load(name: &str, user_dir: &Path, colors: Colors) -> Result<Theme, String> {
        let theme = Self::built_in(name).map_or_else(|| Self::read(name, user_dir), Ok)?;
        Ok(theme.reduced_to(colors))
    }

    fn built_in(name: &str) -> Option<Theme> {
        let index = Self::NAMES.iter().position(|known| known.eq_ignore_ascii_case(name))?;
        Some(Self::parse(SOURCES[index], Theme::default).expect("built-in themes are valid"))
    }

    fn read(name: &str, user_dir: &Path) -> Result<Theme, String> {
        let path = user_dir.join(format!("{name}.toml"));
        let file = path.display();
        let source = fs::read_to_string(&path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => {
                let names = Self::NAMES.join(", ");
                format!("there is no theme named {name:?}: use one of {names}, or create {file}")
            }
            _ => format!("cannot read {file}: {error}"),
        })?;
        Self::parse(&source, Theme::dark).map_err(|problem| format!("{file}: {problem}"))
    }

    fn parse(source: &str, default_base: fn() -> Theme) -> Result<Theme, String> {
        let source = source.trim_start_matches('\u{feff}');
        let mut table = source.parse::<Table>().map_err(|error| error.to_string())?;
        let mut theme = match table.remove("base") {
            None => default_base(),
            Some(base) => (base.as_str().and_then(Self::built_in))
                .ok_or_else(|| format!("`base` must be one of {}", Self::NAMES.join(", ")))?,
        };
        for (key, value) in &table {
            match value {
                Value::Table(section) => {
                    for (name, value) in section {
                        theme.set(&format!("{key}.{name}"), value)?;
                    }
                }
                _ => theme.set(key, value)?,
            }
        }
        Ok(theme)
    }

    fn set(&mut self, key: &str, value: &Value) -> Result<(), String> {
        let mut styles = self.styles();
        let Some((_, style)) = styles.iter_mut().find(|(name, _)| *name == key) else {
            let names = styles.iter().map(|(name, _)| *name);
            let nearest = names.min_by_key(|name| strsim::levenshtein(name, key));
            return Err(format!("unknown key `{key}`; did you mean `{}`?", nearest.unwrap_or("")));
        };
        **style = value.as_str().and_then(parse_style).ok_or_else(|| {
            format!(
                "`{key}` is not a style; write one like \"#7aa2f7\", \"red bold\" or \"on #222633\""
            )
        })?;
        Ok(())
    }

    fn styles(&mut self) -> [(&'static str, &mut Style); 28] {
        [
            ("dim", &mut self.dim),
            ("faint", &mut self.faint),
            ("accent", &mut self.accent),
            ("working", &mut self.working),
            ("ok", &mut self.ok),
            ("attention", &mut self.attention),
            ("error", &mut self.error),
            ("money", &mut self.money),
            ("heading", &mut self.heading),
            ("link", &mut self.link),
            ("code", &mut self.code),
            ("code_block", &mut self.code_block),
            ("surface", &mut self.surface),
            ("selection", &mut self.selection),
            ("added", &mut self.added),
            ("removed", &mut self.removed),
            ("added_line", &mut self.added_line),
            ("removed_line", &mut self.removed_line),
            ("added_word", &mut self.added_word),
            ("removed_word", &mut self.removed_word),
            ("syntax.keyword", &mut self.syntax.keyword),
            ("syntax.string", &mut self.syntax.string),
            ("syntax.comment", &mut self.syntax.comment),
            ("syntax.constant", &mut self.syntax.constant),
            ("syntax.function", &mut self.syntax.function),
            ("syntax.type", &mut self.syntax.type_name),
            ("syntax.property", &mut self.syntax.property),
            ("syntax.operator", &mut self.syntax.operator),
        ]
    }

    fn reduced_to(mut self, colors: Colors) -> Theme {
        if colors == Colors::Rgb {
            return self;
        }
        let mut ansi = Self::built_in("ansi").expect("ansi is built in");
        let beyond_16 = |color| matches!(color, Some(Color::Rgb(..) | Color::Indexed(16..)));
        for ((key, style), (_, fallback)) in self.styles().into_iter().zip(ansi.styles()) {
            match colors {
                Colors::None => *style = Style::new().add_modifier(fallback.add_modifier),
                Colors::Ansi16 if beyond_16(style.fg) || beyond_16(style.bg) => *style = *fallback,
                Colors::Ansi256 => {
                    // The nearest match for a dark tint is a grey, which would hide a changed word.
                    let keep_hue = key.ends_with("_word");
                    style.fg = style.fg.map(|color| nearest_indexed(color, keep_hue));
                    style.bg = style.bg.map(|color| nearest_indexed(color, keep_hue));
                }
                Colors::Ansi16 | Colors::Rgb => {}
            }
        }
        self
    }
}

fn parse_style(text: &str) -> Option<Style> {
    let text = text.to_ascii_lowercase();
    let mut words = text.split_whitespace();
    let mut style = Style::new();
    while let Some(word) = words.next() {
        style = match word {
            "bold" => style.add_modifier(Modifier::BOLD),
            "dim" => style.add_modifier(Modifier::DIM),
            "italic" => style.add_modifier(Modifier::ITALIC),
            "underlined" => style.add_modifier(Modifier::UNDERLINED),
            "reversed" => style.add_modifier(Modifier::REVERSED),
            "on" => style.bg(words.next()?.parse().ok()?),
            color => style.fg(color.parse().ok()?),
        };
    }
    Some(style)
}

fn nearest_indexed(color: Color, keep_hue: bool) -> Color {
    let Color::Rgb(red, green, blue) = color else { return color };
    let distance = |index: &u8| -> u32 {
        let channels = palette(*index).into_iter().zip([red, green, blue]);
        channels.map(|(have, want)| u32::from(have.abs_diff(want)).pow(2)).sum()
    };
    let has_hue = |[red, green, blue]: [u8; 3]| red != green || green != blue;
    let candidates = (16..=255).filter(|index| !keep_hue || has_hue(palette(*index)));
    candidates.min_by_key(distance).map_or(color, Color::Indexed)
}

/// Entries 16 and up, which are the same in every terminal: a colour cube, then greys.
fn palette(index: u8) -> [u8; 3] {
    if index >= 232 {
        return [8 + 10 * (index - 232); 3];
    }
    let cube = index - 16;
    [cube / 36, cube / 6 % 6, cube % 6].map(|step| if step == 0 { 0 } else { 55 + 40 * step })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load_file(source: &str) -> Result<Theme, String> {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("mine.toml"), source).unwrap();
        Theme::load("mine", dir.path(), Colors::Rgb)
    }

    #[test]
    fn every_theme_keeps_to_the_colours_of_the_terminal() {
        for name in Theme::NAMES {
            for colors in [Colors::None, Colors::Ansi16, Colors::Ansi256, Colors::Rgb] {
                let mut theme = Theme::load(name, Path::new(""), colors).unwrap();
                assert_ne!(theme.selection, Style::new(), "{name} {colors:?}");
                let styles = theme.styles();
                for color in styles.iter().flat_map(|(_, style)| [style.fg, style.bg]).flatten() {
                    let fits = match color {
                        Color::Rgb(..) => colors == Colors::Rgb,
                        Color::Indexed(_) => colors == Colors::Ansi256,
                        _ => colors != Colors::None,
                    };
                    assert!(fits, "{name} {colors:?} {color:?}");
                }
            }
        }
    }

    #[test]
    fn changed_words_keep_their_hue_in_256_colours() {
        let theme = Theme::load("dark", Path::new(""), Colors::Ansi256).unwrap();
        assert_eq!(theme.added_word.bg, Some(Color::Indexed(22)));
        assert_eq!(theme.removed_word.bg, Some(Color::Indexed(52)));
    }

    #[test]
    fn a_file_overrides_only_the_keys_it_sets() {
        let theme = load_file("accent = 'bright-red bold on 17'\nsyntax.type = '#010203'").unwrap();
        assert_eq!(theme.accent, Style::new().light_red().bold().bg(Color::Indexed(17)));
        assert_eq!(theme.syntax.type_name.fg, Some(Color::Rgb(1, 2, 3)));
        assert_eq!(theme.ok, Theme::dark().ok);
        assert_eq!(load_file("base = 'ansi'").unwrap().ok, Style::new().green());
    }

    #[test]
    fn a_mistake_names_the_file_the_key_and_the_way_out() {
        let problem = |source| load_file(source).unwrap_err();
        let typo = problem("acent = 'red'");
        assert!(typo.ends_with("mine.toml: unknown key `acent`; did you mean `accent`?"));
        assert!(problem("ok = 'greenish'").contains("`ok` is not a style; write one like"));
        assert!(problem("base = 'mine'").contains("`base` must be one of dark, light"));
        let missing = Theme::load("nope", Path::new("themes"), Colors::Rgb).unwrap_err();
        assert!(missing.ends_with("or create themes/nope.toml"));
    }

    #[test]
    fn the_background_is_read_from_the_variable_and_from_the_reply() {
        let guesses = ["0;15", "0;default;7", "15;0", "7;8", ""].map(Background::of_variable);
        assert_eq!(guesses.map(Background::theme_name), ["light", "light", "dark", "dark", "dark"]);
        assert_eq!(Background::of_colour("rgb:fdfd/f6f6/e3e3"), Some(Background::Light));
        assert_eq!(Background::of_colour("rgba:0/0/f/f"), Some(Background::Dark));
        assert_eq!(Background::of_colour("rgb:ff//ff"), None);
    }

    #[test]
    fn colours_follow_the_environment() {
        assert_eq!(Colors::from_variables("1", "truecolor", "xterm"), Colors::None);
        assert_eq!(Colors::from_variables("", "truecolor", "xterm"), Colors::Rgb);
        assert_eq!(Colors::from_variables("", "", "tmux-256color"), Colors::Ansi256);
        assert_eq!(Colors::from_variables("", "", "linux"), Colors::Ansi16);
    }
}
