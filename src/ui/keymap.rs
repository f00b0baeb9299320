//! The one table of keys. Input, the footer, the help and the palette all read it.

use std::collections::BTreeMap;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::config::nearest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Accept,
    Decline,
    DeclineWithNote,
    Always,
    AllowReads,
    Review,
    Inbox,
    NextWaiting,
    CardDown,
    CardUp,
    Send,
    Newline,
    Steer,
    ClearOrInterrupt,
    Earlier,
    Later,
    Editor,
    Unqueue,
    Back,
    Compose,
    Left,
    Right,
    Zoom,
    Roster,
    FindSession,
    Digest,
    Down,
    Up,
    PageDown,
    PageUp,
    Top,
    Bottom,
    SelectEarlier,
    SelectLater,
    Fold,
    FoldAll,
    Copy,
    Find,
    SearchAll,
    New,
    Interrupt,
    Mode,
    NextMode,
    SignIn,
    Model,
    Effort,
    Options,
    Budget,
    GoOnAtReset,
    Rename,
    Link,
    LinkAll,
    Stop,
    Restart,
    Switch,
    Afresh,
    Close,
    Log,
    History,
    Terminal,
    Outside,
    Mcp,
    Refresh,
    Rules,
    Costs,
    Palette,
    Help,
    Quit,
    Suspend,
    Repaint,
    NextHunk,
    PreviousHunk,
    NextFile,
    PreviousFile,
    Split,
    MoreContext,
    LessContext,
    Open,
    Period,
    OwnSpendOnly,
    Sort,
    Changes,
    Compare,
    Merge,
    Undo,
    Redo,
    Turn,
    Comment,
    SendComments,
    Check,
    Amend,
    DropHunk,
    DropFile,
    Seen,
    Rewind,
    KeepFiles,
    Fork,
    AskReview,
    SendFindings,
    Commit,
    PullRequest,
    Shell,
    PassOutput,
}

/// Where keys are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Composer,
    Deck,
    Inbox,
    Review,
    Costs,
    Compare,
    /// A page of text, such as the help.
    Page,
    /// A list or a text field. Its keys are fixed.
    Dialog,
}

#[derive(Clone, Debug)]
pub struct Binding {
    /// Its key in the config's `[keys]`.
    pub name: &'static str,
    pub action: Action,
    pub group: &'static str,
    scopes: &'static [Scope],
    pub keys: Vec<String>,
    pub about: &'static str,
}

type Row = (&'static str, Action, &'static [Scope], &'static str, &'static str);

const DECK: &[Scope] = &[Scope::Deck];
const COMPOSER: &[Scope] = &[Scope::Composer];
const REVIEW: &[Scope] = &[Scope::Review];
const TEXTS: &[Scope] = &[Scope::Deck, Scope::Review];
const COSTS: &[Scope] = &[Scope::Costs];
const CARDS: &[Scope] = &[Scope::Deck, Scope::Inbox, Scope::Review];
const LISTS: &[Scope] =
    &[Scope::Deck, Scope::Inbox, Scope::Review, Scope::Costs, Scope::Compare, Scope::Page];
const SCREENS: &[Scope] = &[Scope::Inbox, Scope::Review, Scope::Costs, Scope::Compare, Scope::Page];
const MEMBERS: &[Scope] = &[Scope::Deck, Scope::Compare];
const EVERYWHERE: &[Scope] = &[
    Scope::Composer,
    Scope::Deck,
    Scope::Inbox,
    Scope::Review,
    Scope::Costs,
    Scope::Compare,
    Scope::Page,
    Scope::Dialog,
];

#[rustfmt::skip]
const TABLE: &[(&str, &[Row])] = { use Action::*; &[
    ("Approvals", &[
        ("accept", Accept, CARDS, "y alt-y", "Accept once"),
        ("decline", Decline, CARDS, "n alt-n", "Decline"),
        ("decline_with_note", DeclineWithNote, CARDS, "N", "Decline with a note"),
        ("always", Always, CARDS, "a", "Always…: other options, or a rule"),
        ("allow_reads", AllowReads, CARDS, "r", "Allow all that only reads, where offered"),
        ("review", Review, &[Scope::Deck, Scope::Inbox], "d", "Review full-screen"),
        ("drop_hunk", DropHunk, REVIEW, "x", "There: drop a hunk, or revert one that landed"),
        ("drop_file", DropFile, REVIEW, "X", "There: the same for a file"),
        ("amend", Amend, CARDS, "e", "Amend an edit, or open a change, in $EDITOR"),
        ("inbox", Inbox, DECK, "space", "Inbox: requests, and turns that ended"),
        ("next_waiting", NextWaiting, DECK, "tab", "Next session that needs you"),
        ("card_down", CardDown, &[Scope::Deck, Scope::Inbox], "J", "Scroll the card down"),
        ("card_up", CardUp, &[Scope::Deck, Scope::Inbox], "K", "Scroll the card up"),
        ("rules", Rules, DECK, "P", "Rules: list, import, learn, revoke"),
    ]),
    ("Sessions", &[
        ("compose", Compose, DECK, "i enter", "Write a prompt"),
        ("new", New, DECK, "c", "New session"),
        ("interrupt", Interrupt, DECK, "x ctrl-c", "Interrupt the turn"),
        ("mode", Mode, DECK, "m", "Change the mode"),
        ("next_mode", NextMode, &[Scope::Deck, Scope::Composer], "shift-tab", "Next mode: ask, edits, plan"),
        ("model", Model, DECK, "M", "Change the model"),
        ("effort", Effort, DECK, "E", "Change the effort"),
        ("options", Options, DECK, "", "Change the agent's other options"),
        ("budget", Budget, DECK, "B", "Set or raise the budget"),
        ("go_on_at_reset", GoOnAtReset, DECK, "@", "Go on when the quota resets"),
        ("rename", Rename, DECK, "f2", "Rename the session"),
        ("link", Link, DECK, "*", "Link: linked sessions share prompts"),
        ("link_all", LinkAll, DECK, "A", "Link all sessions, or unlink them"),
        ("stop", Stop, DECK, "S", "Stop the agent"),
        ("restart", Restart, DECK, "R", "Restart, resume or take over"),
        ("sign_in", SignIn, DECK, "I", "Sign in to the agent"),
        ("switch", Switch, DECK, ">", "Switch to another agent definition"),
        ("afresh", Afresh, DECK, "", "Restart with a new conversation"),
        ("close", Close, DECK, "X", "Close the session"),
        ("log", Log, DECK, "L", "The agent's stderr"),
        ("terminal", Terminal, &[Scope::Deck, Scope::Inbox], "t", "To its terminal, or open it in one"),
        ("outside", Outside, DECK, "v", "Watch outside sessions, or stop"),
        ("history", History, DECK, "H", "History of all sessions"),
    ]),
    ("Composer", &[
        ("send", Send, COMPOSER, "enter", "Send; queue if the agent is busy"),
        ("newline", Newline, COMPOSER, "ctrl-j shift-enter alt-enter", "New line"),
        ("steer", Steer, COMPOSER, "ctrl-s", "Steer the running turn now"),
        ("composer_accept", Accept, COMPOSER, "alt-y", "Accept the visible card"),
        ("composer_decline", Decline, COMPOSER, "alt-n", "Decline the visible card"),
        ("clear", ClearOrInterrupt, COMPOSER, "ctrl-c", "Clear the draft; if empty, interrupt"),
        ("earlier", Earlier, COMPOSER, "up", "Earlier prompt"),
        ("later", Later, COMPOSER, "down", "Later prompt"),
        ("unqueue", Unqueue, COMPOSER, "alt-up", "Take back the last queued prompt"),
        ("editor", Editor, COMPOSER, "ctrl-g", "Edit in $EDITOR"),
        ("pass_output", PassOutput, &[Scope::Deck, Scope::Composer], "ctrl-o", "Put the last !command's output in the prompt"),
        ("composer_next", NextWaiting, COMPOSER, "tab", "With no draft: next that needs you"),
        ("to_deck", Back, COMPOSER, "esc", "To the deck"),
    ]),
    ("Moving and reading", &[
        ("left", Left, MEMBERS, "h left", "Previous session"),
        ("right", Right, MEMBERS, "l right", "Next session"),
        ("zoom", Zoom, DECK, "z", "Zoom"),
        ("roster", Roster, DECK, "b", "Hide or keep the roster"),
        ("find_session", FindSession, DECK, "f", "Find a session, or filter the roster"),
        ("digest", Digest, DECK, "w", "What happened since you looked"),
        ("down", Down, LISTS, "j down", "Scroll down"),
        ("up", Up, LISTS, "k up", "Scroll up"),
        ("page_down", PageDown, EVERYWHERE, "pgdn", "A page down"),
        ("page_up", PageUp, EVERYWHERE, "pgup", "A page up"),
        ("top", Top, LISTS, "g home", "To the start"),
        ("bottom", Bottom, LISTS, "G end", "To the end, and follow"),
        ("select_earlier", SelectEarlier, DECK, "[", "Select the item above"),
        ("select_later", SelectLater, DECK, "]", "Select the item below"),
        ("fold", Fold, DECK, "o", "Unfold or fold the item"),
        ("fold_all", FoldAll, DECK, "O", "Unfold or fold all"),
        ("copy", Copy, TEXTS, "C", "Copy a message, code or a hunk"),
        ("find", Find, TEXTS, "/", "Search this session, or its changes"),
        ("search", SearchAll, DECK, "F", "Search all sessions"),
    ]),
    ("Changes", &[
        ("changes", Changes, MEMBERS, "D", "All that the session changed"),
        ("turn", Turn, REVIEW, "t", "There: one turn, or all"),
        ("comment", Comment, REVIEW, "c", "There: comment on the line"),
        ("send_comments", SendComments, REVIEW, "S", "There: send the comments"),
        ("seen", Seen, REVIEW, "v", "There: mark the file as seen"),
        ("undo", Undo, TEXTS, "U", "Undo a turn's changes"),
        ("redo", Redo, TEXTS, "ctrl-r", "Put back what was undone"),
        ("rewind", Rewind, TEXTS, "Z", "Rewind files and conversation"),
        ("keep_files", KeepFiles, REVIEW, "K", "There: the conversation alone"),
        ("fork", Fork, DECK, "Y", "Fork from a turn, or hand over to another agent"),
        ("ask_review", AskReview, DECK, "V", "Have another agent review the changes"),
        ("send_findings", SendFindings, DECK, "<", "Send a review's findings back"),
        ("commit", Commit, DECK, "+", "Commit the session's files"),
        ("pull_request", PullRequest, DECK, "^", "Push, and open a pull request"),
        ("shell", Shell, DECK, "!", "Open a shell in the session's folder"),
        ("compare", Compare, DECK, "=", "Compare sessions in worktrees"),
        ("check", Check, &[Scope::Compare], "t", "There: run a check in each"),
        ("merge", Merge, MEMBERS, "W", "Merge the worktree's work"),
    ]),
    ("Review and costs", &[
        ("next_hunk", NextHunk, REVIEW, "]", "Next hunk"),
        ("previous_hunk", PreviousHunk, REVIEW, "[", "Previous hunk"),
        ("next_file", NextFile, REVIEW, "tab l", "Next file"),
        ("previous_file", PreviousFile, REVIEW, "shift-tab h", "Previous file"),
        ("split", Split, REVIEW, "s", "Unified or side by side"),
        ("more_context", MoreContext, REVIEW, "+ =", "More context"),
        ("less_context", LessContext, REVIEW, "-", "Less context"),
        ("open", Open, &[Scope::Costs, Scope::Inbox, Scope::Compare, Scope::Page], "enter", "Open the row"),
        ("period", Period, COSTS, "tab", "Today, 7 days or 30 days"),
        ("own_spend_only", OwnSpendOnly, COSTS, "o", "With or without outside spend"),
        ("sort", Sort, COSTS, "s", "Sort by the next column"),
        ("back", Back, SCREENS, "esc q", "Back to the deck"),
    ]),
    ("General", &[
        ("costs", Costs, DECK, "$", "Costs"),
        ("mcp", Mcp, DECK, "T", "MCP servers and their tools"),
        ("refresh", Refresh, &[Scope::Page], "r", "There: connect again"),
        ("palette", Palette, DECK, ":", "Command palette"),
        ("help", Help, TEXTS, "?", "Help"),
        ("quit", Quit, DECK, "q", "Leave"),
        ("suspend", Suspend, EVERYWHERE, "ctrl-z", "Suspend"),
        ("repaint", Repaint, EVERYWHERE, "ctrl-l", "Repaint the screen"),
    ]),
]};

const NAMED: [(&str, KeyCode); 15] = [
    ("enter", KeyCode::Enter),
    ("esc", KeyCode::Esc),
    ("tab", KeyCode::Tab),
    ("tab", KeyCode::BackTab),
    ("space", KeyCode::Char(' ')),
    ("backspace", KeyCode::Backspace),
    ("delete", KeyCode::Delete),
    ("up", KeyCode::Up),
    ("down", KeyCode::Down),
    ("left", KeyCode::Left),
    ("right", KeyCode::Right),
    ("home", KeyCode::Home),
    ("end", KeyCode::End),
    ("pgup", KeyCode::PageUp),
    ("pgdn", KeyCode::PageDown),
];

/// A key as the table and the config write it. A character carries its own shift.
pub fn name_of(event: &KeyEvent) -> String {
    let named =
        NAMED.iter().find(|(_, code)| *code == event.code).map(|(name, _)| name.to_string());
    let base = named.unwrap_or_else(|| match event.code {
        KeyCode::Char(character) => character.into(),
        KeyCode::F(number) => format!("f{number}"),
        other => other.to_string(),
    });
    let has = |modifier| event.modifiers.contains(modifier);
    let prefixes = [
        (
            event
                .modifiers
                .intersects(KeyModifiers::SUPER | KeyModifiers::META | KeyModifiers::HYPER),
            "super-",
        ),
        (has(KeyModifiers::CONTROL), "ctrl-"),
        (has(KeyModifiers::ALT), "alt-"),
        (
            has(KeyModifiers::SHIFT) && event.code.as_char().is_none()
                || event.code == KeyCode::BackTab,
            "shift-",
        ),
    ];
    prefixes.iter().filter(|(applies, _)| *applies).map(|(_, prefix)| *prefix).collect::<String>()
        + &base
}

/// Reads `Ctrl+S`, `shift-a` or `F2` into the table's spelling.
fn parse(text: &str) -> Option<String> {
    let (mut rest, mut modifiers) = (text.trim(), KeyModifiers::NONE);
    while let Some((prefix, after)) =
        rest.split_once(['-', '+']).filter(|(prefix, _)| !prefix.is_empty())
    {
        modifiers |= match prefix.to_lowercase().as_str() {
            "ctrl" => KeyModifiers::CONTROL,
            "alt" => KeyModifiers::ALT,
            "shift" => KeyModifiers::SHIFT,
            _ => return None,
        };
        rest = after;
    }
    let lower = rest.to_lowercase();
    let code = match rest.parse::<char>() {
        Ok(key) if modifiers.contains(KeyModifiers::SHIFT) => {
            KeyCode::Char(key.to_ascii_uppercase())
        }
        Ok(key) if modifiers.contains(KeyModifiers::CONTROL) => {
            KeyCode::Char(key.to_ascii_lowercase())
        }
        Ok(key) => KeyCode::Char(key),
        Err(_) => match NAMED.iter().find(|(name, _)| *name == lower) {
            Some((_, code)) => *code,
            None => KeyCode::F(
                lower.strip_prefix('f')?.parse().ok().filter(|number| (1..=24).contains(number))?,
            ),
        },
    };
    Some(name_of(&KeyEvent::new(code, modifiers)))
}

pub struct Keymap {
    bindings: Vec<Binding>,
    /// macOS terminals type a character for Option and a letter.
    pub sends_alt: bool,
}

impl Keymap {
    /// A key that the user binds is taken from whatever had it in the same place.
    /// A mistake comes with the name of its action.
    pub fn new(own: &BTreeMap<String, Vec<String>>) -> Result<Keymap, (String, String)> {
        let rows = TABLE.iter().flat_map(|(group, rows)| rows.iter().map(move |row| (*group, row)));
        let binding = |(group, &(name, action, scopes, keys, about)): (_, &Row)| Binding {
            name,
            action,
            group,
            scopes,
            keys: keys.split_whitespace().map(Into::into).collect(),
            about,
        };
        let mut bindings: Vec<Binding> = rows.map(binding).collect();
        let names: Vec<&str> = bindings.iter().map(|binding| binding.name).collect();
        for (name, written) in own {
            let index = names.iter().position(|known| known == name).ok_or_else(|| {
                let advice = nearest(name, &names).map_or_else(
                    || format!("the actions are {}", names.join(", ")),
                    |near| format!("did you mean `{near}`?"),
                );
                (name.clone(), format!("there is no action `{name}`; {advice}"))
            })?;
            let Binding { scopes, action, .. } = bindings[index];
            let mut keys = Vec::new();
            for text in written {
                let complaint = |cause| (name.clone(), format!("\"{text}\": {cause}"));
                let key = parse(text)
                    .ok_or_else(|| complaint("write a key such as \"r\", \"ctrl-r\" or \"f5\""))?;
                if scopes.contains(&Scope::Composer) && (key.chars().count() == 1 || key == "space")
                {
                    return Err(complaint("the composer types that key; add ctrl- or alt-"));
                }
                if action == Action::Accept
                    && ["enter", "ctrl-j", "ctrl-m", "ctrl-d"].contains(&key.as_str())
                {
                    return Err(complaint(
                        "Enter and end-of-file never accept; choose another key",
                    ));
                }
                for other in bindings
                    .iter_mut()
                    .filter(|other| other.scopes.iter().any(|scope| scopes.contains(scope)))
                {
                    other.keys.retain(|taken| *taken != key);
                }
                keys.push(key);
            }
            bindings[index].keys = keys;
        }
        Ok(Keymap { bindings, sends_alt: true })
    }

    pub fn bindings(&self) -> &[Binding] {
        &self.bindings
    }

    pub fn within(&self, scope: Scope) -> impl Iterator<Item = &Binding> {
        self.bindings.iter().filter(move |binding| binding.scopes.contains(&scope))
    }

    pub fn action(&self, scope: Scope, event: &KeyEvent) -> Option<Action> {
        let name = name_of(event);
        self.within(scope)
            .find(|binding| binding.keys.contains(&name))
            .map(|binding| binding.action)
    }

    /// The key to show for an action. From the composer, a deck key needs Esc first.
    pub fn key(&self, scope: Scope, action: Action) -> String {
        let first =
            |scope| self.within(scope).find(|binding| binding.action == action)?.keys.first();
        match (first(scope), first(Scope::Deck)) {
            (Some(own), Some(key))
                if scope == Scope::Composer && !self.sends_alt && own.starts_with("alt-") =>
            {
                format!("esc {key}")
            }
            (Some(key), _) => key.clone(),
            (None, Some(key)) if scope == Scope::Composer => format!("esc {key}"),
            _ => ":".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rebound(name: &str, key: &str) -> Result<Keymap, String> {
        Keymap::new(&BTreeMap::from([(name.into(), vec![key.into()])])).map_err(|(_, cause)| cause)
    }

    #[test]
    fn without_alt_a_hint_leads_by_way_of_the_deck_only_where_that_works() {
        let keymap = Keymap { sends_alt: false, ..Keymap::new(&BTreeMap::new()).unwrap() };
        assert_eq!(keymap.key(Scope::Composer, Action::Accept), "esc y");
        assert_eq!(keymap.key(Scope::Composer, Action::Unqueue), "alt-up");
    }

    #[test]
    fn every_default_key_is_well_spelled_and_means_one_thing() {
        let keymap = Keymap::new(&BTreeMap::new()).unwrap();
        for &scope in EVERYWHERE {
            let mut keys: Vec<&String> =
                keymap.within(scope).flat_map(|binding| &binding.keys).collect();
            keys.iter().for_each(|key| assert_eq!(parse(key).as_ref(), Some(*key)));
            keys.sort();
            assert_eq!(keys.windows(2).find(|pair| pair[0] == pair[1]), None, "{scope:?}");
        }
    }

    #[test]
    fn a_rebound_key_works_and_is_the_one_shown() {
        let keymap = rebound("zoom", "Shift+x").unwrap();
        let action = |key| keymap.action(Scope::Deck, &KeyEvent::from(KeyCode::Char(key)));
        assert_eq!((action('X'), action('z')), (Some(Action::Zoom), None));
        assert_eq!(keymap.key(Scope::Deck, Action::Zoom), "X");
    }

    #[test]
    fn no_binding_lets_typing_or_enter_accept() {
        for (name, key) in
            [("accept", "Enter"), ("composer_accept", "y"), ("composer_accept", "ctrl-d")]
        {
            assert!(rebound(name, key).is_err(), "{name} = {key}");
        }
        assert!(rebound("acept", "r").err().unwrap().contains("did you mean `accept`"));
    }
}
