//! The rules screen: the rules in force, and those that could be imported or learnt.

use std::path::PathBuf;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use super::picker::{Entry, Picker};
use super::{Common, Confirm, Flow, Layer, common};
use crate::api::request;
use crate::config::{Import, tilde};
use crate::rules::{self, Lesson, Rule};
use crate::session::{Level, SessionId};
use crate::text::{count, reveal};
use crate::ui::app::{App, Effect};
use crate::ui::card::{marked, warning_rows};
use crate::ui::input::Key;
use crate::ui::keymap::{Action, Scope};
use crate::ui::look::{Hint, bold, fixed_hints, put_rows, span};
use crate::ui::text::{Row, plain, wrap};
use crate::ui::theme::Theme;
use crate::ui::view::Canvas;
use crate::ui::view::edges::mention;

/// Reads the user's own lists, or a project's, away from the screen's thread.
fn find_import(
    app: &mut App,
    project: Option<PathBuf>,
    then: impl FnOnce(&mut App, Import) + 'static,
) {
    // The demo never looks outside its own home.
    if app.demo {
        return;
    }
    let (env, config) = (app.origin.env.clone(), app.config.clone());
    let ticket = app.expect(|app, found| match found {
        Ok(import) => then(app, import),
        Err(cause) => app.say(Level::Error, cause),
    });
    let work = move || {
        let import = match project {
            Some(project) => Import::of_project(&project, &config.rules),
            None => Import::of_user(&env, &config.rules),
        };
        serde_json::to_value(import).unwrap_or_default()
    };
    app.effects.push(Effect::Work(Box::new(work), ticket));
}

/// Tells a user who has no rule yet that their agents' lists can be imported.
pub fn offer_import(app: &mut App) {
    if !app.config.rules.is_empty() {
        return;
    }
    find_import(app, None, |app, import| {
        app.importable_rules = import.new_rules.len();
        if app.importable_rules > 0 && !app.panes.is_empty() && app.toast.is_none() {
            let key = app.look.keymap.key(Scope::Deck, Action::Rules);
            let rules = count(app.importable_rules, "rule");
            app.say_at_length(format!(
                "Found {rules} in your agents' settings. {key} imports them."
            ));
        }
    });
}

pub fn open_rules(app: &mut App) {
    app.reload_config();
    let empty =
        "There are no rules, so every request asks. Make one from a request's \"always\" menu.";
    let written = app.config.rules.iter().map(|rule| in_force(app, rule.clone(), None));
    let picker = Picker::new("Rules", ("add or revoke", empty), written.collect());
    let entries = picker.entries();
    app.open(picker);

    let list = entries.clone();
    app.call(request::SessionRules {}, move |app, rules| {
        list.append(rules.into_iter().map(|(id, rule)| in_force(app, rule, Some(id))));
    });
    let project = app.focused().map(|pane| pane.header.work.project.clone());
    for project in [None].into_iter().chain(project.map(Some)) {
        let list = entries.clone();
        find_import(app, project.clone(), move |_, import| {
            list.append(importable(import, project))
        });
    }
    app.call(request::Learn { in_force: app.config.rules.clone() }, move |_, lessons| {
        entries.append(lessons.into_iter().map(learnt));
    });
}

fn scope_of(rule: &Rule) -> String {
    rule.project.as_deref().map_or("everywhere".into(), tilde)
}

fn in_force(app: &App, rule: Rule, session: Option<SessionId>) -> Entry {
    let name = |id| app.panes.get(&id).map_or(format!("{id}"), |pane| mention(&pane.header));
    let scope = session.map_or_else(|| scope_of(&rule), |id| format!("session {}", name(id)));
    let (label, question) =
        (format!("{:5} {}", rule.action, rule.pattern), format!("{rule}, {scope}"));
    let mark = if rule.is_wide() { format!("▲ {}", rule.remark()) } else { rule.remark().into() };
    let is_wide = rule.is_wide();
    let entry = Entry::new(&label, &scope, &mark, move |app, _| {
        let config = app.origin.config.clone();
        let remove = request::RemoveRule { rule: rule.clone(), session, config: config.clone() };
        let careful = Rule { unless_warned: true, ..rule.clone() };
        let add = request::AddRules { rules: vec![careful], session, config };
        let revoke = move |app: &mut App| app.call(remove, |app, ()| open_rules(app));
        let mut confirm =
            Confirm::new("Revoke this rule?", &question).option('r', "revoke it", revoke.clone());
        if is_wide && !rule.unless_warned {
            let narrow = |app: &mut App| app.call(add, |app, ()| revoke(app));
            confirm = confirm.option('w', "keep it, but ask when there is a warning", narrow);
        }
        app.open(confirm);
    });
    if is_wide { entry.warning() } else { entry }
}

fn learnt(lesson: Lesson) -> Entry {
    let patterns: Vec<String> = lesson.rules.iter().map(|rule| rule.pattern.to_string()).collect();
    let scope = lesson.rules.first().map(scope_of).unwrap_or_default();
    let label = format!("+ add allow {}", patterns.join(", "));
    let mark = format!("would have spared {}", count(lesson.accepted, "card"));
    let question = format!("allow {}, {scope}\n\n{}", patterns.join(", "), lesson.evidence());
    Entry::new(&label, &scope, &mark, move |app, _| {
        let rules = lesson.rules.clone();
        let confirm = Confirm::new("Add it?", &question);
        app.open(confirm.option('y', "add it", |app| save(app, rules)));
    })
    .offer()
}

fn importable(import: Import, project: Option<PathBuf>) -> Option<Entry> {
    let (whose, scope) = match &project {
        Some(project) => ("the project's own files", tilde(project)),
        None => ("Claude Code and Codex", "everywhere".into()),
    };
    let (label, mark) = (format!("+ import from {whose}"), count(import.new_rules.len(), "rule"));
    let is_worth_a_look = !import.new_rules.is_empty() || !import.mistakes.is_empty();
    let title = format!("Import {mark}, {scope}");
    let open = move |app: &mut App, _: &Key| {
        app.open(ImportPreview { title: title.clone(), import: import.clone(), first: 0 })
    };
    is_worth_a_look.then(|| Entry::new(&label, &scope, &mark, open).offer())
}

fn save(app: &mut App, rules: Vec<Rule>) {
    let added = format!("Added {}", count(rules.len(), "rule"));
    let add = request::AddRules { rules, session: None, config: app.origin.config.clone() };
    app.call(add, |app, ()| {
        app.importable_rules = 0;
        app.say(Level::Info, added);
        open_rules(app);
    });
}

/// Each entry of the agents' lists, beside what it would become.
pub struct ImportPreview {
    pub title: String,
    pub import: Import,
    pub first: usize,
}

impl ImportPreview {
    /// A file that cannot be read may hold deny rules.
    fn can_import(&self) -> bool {
        self.import.mistakes.is_empty()
    }

    fn rows(&self, width: usize, theme: &Theme) -> Vec<Row> {
        let about = "They will hold for every agent. A warning stops an imported allow rule, unless that spells it out.";
        let mut rows = warning_rows(&self.import.cautions(), width, theme);
        rows.extend(plain(about, theme.dim, width));
        for list in &self.import.lists {
            rows.extend(plain(&format!("\n{}", tilde(&list.file)), theme.heading, width));
            for entry in &list.entries {
                let colour = match entry.action {
                    rules::Action::Allow => theme.ok,
                    rules::Action::Ask => theme.attention,
                    rules::Action::Deny => theme.error,
                };
                let is_wide = entry.outcome.iter().flatten().any(Rule::is_wide);
                let outcome = match &entry.outcome {
                    Ok(_) if is_wide => theme.attention,
                    Ok(_) => Style::new(),
                    Err(_) => theme.dim,
                };
                let text = [
                    span(&format!("{:28}", reveal(&entry.written)), theme.code),
                    span(" → ", theme.dim),
                    span(&self.import.outcome(entry), outcome),
                ];
                let action = span(&format!("{:7}", entry.action), colour);
                rows.extend(marked(action, wrap(&text, width.saturating_sub(7))));
            }
        }
        rows
    }
}

impl Layer for ImportPreview {
    fn name(&self) -> &'static str {
        "IMPORT"
    }

    fn fills_screen(&self) -> bool {
        true
    }

    fn hints(&self, _: &App) -> Vec<Hint> {
        let hints = [("y", "import them"), ("↑↓", "scroll")];
        fixed_hints(&hints[usize::from(!self.can_import())..])
    }

    fn key(&mut self, key: &Key, _: Option<Action>, app: &mut App) -> Flow {
        match (common(key), key.text()) {
            (Common::Move(rows), _) => return self.wheel(rows, app),
            (_, Some('j')) => return self.wheel(1, app),
            (_, Some('k')) => return self.wheel(-1, app),
            (Common::Cancel, _) => {}
            (_, Some('y')) if !key.rushed && self.can_import() => {
                save(app, self.import.new_rules.clone());
            }
            // Prose that opened this by chance must not go on to answer it.
            (_, Some(_)) => app.guard.disarm(key.at),
            _ => return Flow::Stay,
        }
        Flow::Close
    }

    fn wheel(&mut self, rows: isize, _: &mut App) -> Flow {
        self.first = self.first.saturating_add_signed(rows);
        Flow::Stay
    }

    fn draw(&mut self, canvas: &mut Canvas, screen: Rect, buffer: &mut Buffer) {
        let look = &*canvas.look;
        let rows = self.rows(screen.width.saturating_sub(4).into(), &look.theme);
        let height = usize::from(screen.height.saturating_sub(2));
        self.first = self.first.min(rows.len().saturating_sub(height));
        let more = if self.first + height < rows.len() { "↓ more " } else { "" };
        let title = Line::from(vec![
            span(&format!(" {} ", self.title), bold(look.theme.accent)),
            span(more, look.theme.dim),
        ]);
        put_rows(&rows[self.first..], look.frame(title, look.theme.faint, screen, buffer), buffer);
    }
}
