//! `watchdeck rules`. Listing and checking start no hub.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use serde::Serialize;

use super::Client;
use super::args::{self, Form, RuleSpec, RulesVerb};
use super::output::{agrees, print, print_json, print_table, remark};
use crate::api::objects::{RuleKeys, RuleObject};
use crate::api::request;
use crate::client::Link;
use crate::config::{Config, Import, home_dir, project_of, tilde};
use crate::rules::{self, Action, Lesson, Pattern, Place, Rule, Subject};
use crate::session::SessionId;
use crate::text::{count, reveal};

/// What `rules check` prints as JSON.
#[derive(Serialize)]
struct CheckObject {
    action: Action,
    reason: String,
    rules: Vec<RuleObject>,
    warnings: Vec<String>,
    suggestions: Vec<RuleKeys>,
}

/// One of what `rules suggest` prints as JSON.
#[derive(Serialize)]
struct LessonObject {
    rules: Vec<RuleKeys>,
    accepted: usize,
    declined: usize,
}

impl args::Subject {
    /// `None` stands for `--reads`.
    fn pattern(self) -> Option<Pattern> {
        let named = self.command.map(Pattern::Command).or(self.edit.map(Pattern::Edit));
        named.or(self.mcp.map(Pattern::Mcp))
    }
}

impl Client {
    pub(super) async fn rules(&self, verb: RulesVerb) -> Result<()> {
        match verb {
            RulesVerb::List(form) => self.list_rules(form).await,
            RulesVerb::Check { subject, cwd, form } => self.check(subject, &cwd, form),
            RulesVerb::Add(spec) => {
                let (rule, session) = self.rule(spec).await?;
                self.add_rules(vec![rule], session).await
            }
            RulesVerb::Remove(spec) => self.remove_rule(spec).await,
            RulesVerb::Import { project, yes } => self.import_rules(project, yes).await,
            RulesVerb::Suggest(form) => self.suggest_rules(form).await,
        }
    }

    async fn rule(&self, spec: RuleSpec) -> Result<(Rule, Option<SessionId>)> {
        let RuleSpec { action, subject, unless_warned, exact, project, session, .. } = spec;
        let project = project
            .map(|folder| folder.canonicalize().or_else(|_| std::path::absolute(folder)))
            .transpose()?;
        let session = match session {
            Some(name) => Some(self.find(&name).await?.1.id),
            None => None,
        };
        let pattern = subject.pattern().unwrap_or(Pattern::Reads);
        Ok((Rule { action, pattern, project, unless_warned, exact }, session))
    }

    async fn add_rules(&self, rules: Vec<Rule>, session: Option<SessionId>) -> Result<()> {
        let config = self.paths.config.clone();
        self.hub().await?.call(request::AddRules { rules, session, config }).await
    }

    /// The words name a rule, whatever its `unless_warned` and `exact`, unless those are given too.
    async fn remove_rule(&self, spec: RuleSpec) -> Result<()> {
        let (named, session) = self.rule(spec).await?;
        let mut found = self.all_rules().await?;
        found.retain(|(rule, scope)| {
            let has_keys = rule.unless_warned >= named.unless_warned && rule.exact >= named.exact;
            rule.is_like(&named) && has_keys && *scope == session
        });
        if found.is_empty() {
            bail!("There is no rule {named} with that scope. `watchdeck rules list` lists them.");
        }
        let hub = self.hub().await?;
        for (rule, session) in found {
            hub.call(request::RemoveRule { rule, session, config: self.paths.config.clone() })
                .await?;
        }
        Ok(())
    }

    async fn all_rules(&self) -> Result<Vec<(Rule, Option<SessionId>)>> {
        let mut all: Vec<_> =
            Config::load(&self.paths.config)?.rules.into_iter().map(|rule| (rule, None)).collect();
        if Link::probe(&self.paths).await?.is_some() {
            let of_sessions = self.hub().await?.call(request::SessionRules {}).await?;
            all.extend(of_sessions.into_iter().map(|(session, rule)| (rule, Some(session))));
        }
        Ok(all)
    }

    async fn list_rules(&self, form: Form) -> Result<()> {
        let all = self.all_rules().await?;
        if form.json {
            let object = |(rule, session): &(Rule, _)| RuleObject::new(rule, *session);
            return print_json(&all.iter().map(object).collect::<Vec<_>>());
        }
        if all.is_empty() {
            remark(&format!("{} has no rules, so every request asks.", tilde(&self.paths.config)));
        }
        let row = |(rule, session): &(Rule, Option<SessionId>)| {
            let scope = session.map_or_else(|| scope_of(rule), |id| format!("session {id}"));
            let (kind, text) = (rule.pattern.key(), rule.pattern.text().unwrap_or("true"));
            vec![rule.action.to_string(), kind.into(), text.into(), scope, rule.remark().into()]
        };
        let has_remarks = all.iter().any(|(rule, _)| !rule.remark().is_empty());
        let note = if has_remarks { "NOTE" } else { "" };
        print_table(&["ACTION", "KIND", "PATTERN", "WHERE", note], all.iter().map(row))
    }

    fn check(&self, request: args::Subject, folder: &Path, form: Form) -> Result<()> {
        let folder = existing(folder)?;
        let project = project_of(&folder);
        let place = Place::new(&folder, home_dir().as_deref(), &self.paths.own(), false);
        let place = place.in_project(&project);
        let targets = Vec::from_iter(request.edit.map(|path| place.resolve(&path)));
        let subject = match (&request.command, &request.mcp) {
            (Some(text), _) => Subject::Command { text, cwd: None },
            (_, Some(name)) => {
                let (server, tool) =
                    name.split_once('/').ok_or_else(|| anyhow!("Write the tool as SERVER/TOOL"))?;
                Subject::Mcp { server, tool }
            }
            _ => Subject::Edit(&targets),
        };
        let rules = rules::for_project(Config::load(&self.paths.config)?.rules, &project);
        let verdict = rules::judge(&rules, &subject, &place);
        let warnings = rules::warnings(&subject, &place);
        if form.json {
            return print_json(&CheckObject {
                action: verdict.action,
                reason: verdict.reason,
                rules: verdict.rules.iter().map(|rule| RuleObject::new(rule, None)).collect(),
                warnings: warnings.iter().map(ToString::to_string).collect(),
                suggestions: keys(&rules::suggest(&rules, &subject, &place)),
            });
        }
        print(&format!("{}\n{}", verdict.action, verdict.reason))?;
        warnings.iter().try_for_each(|warning| print(&format!("! {warning}")))
    }

    async fn import_rules(&self, project: Option<PathBuf>, is_confirmed: bool) -> Result<()> {
        let known = Config::load(&self.paths.config)?.rules;
        let project = project.map(|folder| existing(&folder)).transpose()?;
        let import = match &project {
            Some(folder) => Import::of_project(&project_of(folder), &known),
            None => Import::of_user(&self.origin().env, &known),
        };
        for list in &import.lists {
            print(&tilde(&list.file))?;
            for entry in &list.entries {
                let (written, outcome) = (reveal(&entry.written), import.outcome(entry));
                print(&format!("  {:5}  {written:28} → {outcome}", entry.action))?;
            }
        }
        if let [first, ..] = import.mistakes.as_slice() {
            bail!("{first}\nNothing was imported, since that file may hold deny rules.");
        }
        import.cautions().iter().for_each(|caution| remark(caution));
        let rules = count(import.new_rules.len(), "rule");
        let scope = import.new_rules.first().and_then(|rule| rule.project.as_deref());
        let scope = scope.map(|project| format!(" for {}", tilde(project))).unwrap_or_default();
        if import.lists.is_empty() {
            let elsewhere = "For a project's own, add --project DIR.";
            let elsewhere = if project.is_none() { elsewhere } else { "" };
            remark(format!("Found no list of Claude Code or Codex. {elsewhere}").trim_end());
        } else if import.new_rules.is_empty() {
            remark("There is nothing new to import.");
        } else if is_confirmed
            || io::stdin().is_terminal() && agrees(&format!("Add {rules}{scope}?"))?
        {
            self.add_rules(import.new_rules, None).await?;
            remark(&format!("Added {rules}{scope} to {}.", tilde(&self.paths.config)));
        } else {
            remark(&format!("Nothing was changed. To add {rules}{scope} as shown, add --yes."));
        }
        Ok(())
    }

    async fn suggest_rules(&self, form: Form) -> Result<()> {
        let in_force = Config::load(&self.paths.config)?.rules;
        let lessons = self.hub().await?.call(request::Learn { in_force }).await?;
        if form.json {
            let object = |Lesson { rules, accepted }: &Lesson| LessonObject {
                rules: keys(rules),
                accepted: *accepted,
                declined: 0,
            };
            return print_json(&lessons.iter().map(object).collect::<Vec<_>>());
        }
        if lessons.is_empty() {
            remark(
                "No safe rule would have answered two or more of the requests that you accepted.",
            );
        }
        for lesson in &lessons {
            print(&lesson.evidence())?;
            lesson
                .rules
                .iter()
                .try_for_each(|rule| print(&format!("  {}", command_to_add(rule))))?;
        }
        Ok(())
    }
}

fn existing(folder: &Path) -> Result<PathBuf> {
    folder.canonicalize().with_context(|| format!("Cannot use the folder {}", folder.display()))
}

fn scope_of(rule: &Rule) -> String {
    rule.project.as_deref().map_or("everywhere".into(), tilde)
}

fn keys(rules: &[Rule]) -> Vec<RuleKeys> {
    rules.iter().map(RuleKeys::from).collect()
}

fn command_to_add(rule: &Rule) -> String {
    let project = rule.project.as_deref().map(Path::to_string_lossy);
    let (action, key) = (rule.action.to_string(), format!("--{}", rule.pattern.key()));
    let mut words = vec!["watchdeck", "rules", "add", &action, &key];
    words.extend(rule.pattern.text());
    words.extend(rule.exact.then_some("--exact"));
    words.extend(rule.unless_warned.then_some("--unless-warned"));
    words.extend(project.as_deref().into_iter().flat_map(|folder| ["--project", folder]));
    shlex::try_join(words).unwrap_or_default()
}
