//! `watchdeck rules`. Listing and checking start no hub.

use anyhow::{Context, Result, anyhow, bail};
use serde::Serialize;

use super::Client;
use super::args::{self, Form, RuleSpec, RulesVerb};
use super::output::{print, print_json, print_table, remark};
use crate::api::objects::RuleObject;
use crate::api::request;
use crate::client::Link;
use crate::config::{Config, home_dir, project_of, tilde};
use crate::rules::{self, Action, Pattern, Place, Rule, Subject};
use crate::session::SessionId;

/// What `rules check` prints as JSON.
#[derive(Serialize)]
struct CheckObject {
    action: Action,
    reason: String,
    rules: Vec<RuleObject>,
    warnings: Vec<String>,
}

impl args::Subject {
    fn pattern(self) -> Pattern {
        let named = self.command.map(Pattern::Command).or(self.edit.map(Pattern::Edit));
        named.unwrap_or_else(|| Pattern::Mcp(self.mcp.unwrap_or_default()))
    }
}

impl Client {
    pub(super) async fn rules(&self, verb: RulesVerb) -> Result<()> {
        match verb {
            RulesVerb::List(form) => self.list_rules(form).await,
            RulesVerb::Check { subject, cwd, form } => self.check(subject.pattern(), &cwd, form),
            RulesVerb::Add(spec) => {
                let (rule, session) = self.rule(spec).await?;
                self.hub()
                    .await?
                    .call(request::AddRules {
                        rules: vec![rule],
                        session,
                        config: self.paths.config.clone(),
                    })
                    .await
            }
            RulesVerb::Remove(spec) => {
                let (rule, session) = self.rule(spec).await?;
                if !self.all_rules().await?.contains(&(rule.clone(), session)) {
                    bail!(
                        "There is no rule {rule} with that scope. `watchdeck rules list` lists them."
                    );
                }
                self.hub()
                    .await?
                    .call(request::RemoveRule { rule, session, config: self.paths.config.clone() })
                    .await
            }
        }
    }

    async fn rule(
        &self,
        RuleSpec { action, subject, project, session }: RuleSpec,
    ) -> Result<(Rule, Option<SessionId>)> {
        let project = project
            .map(|folder| folder.canonicalize().or_else(|_| std::path::absolute(folder)))
            .transpose()?;
        let session = match session {
            Some(name) => Some(self.find(&name).await?.1.id),
            None => None,
        };
        Ok((Rule { action, pattern: subject.pattern(), project }, session))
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
            return print_json(
                &all.iter()
                    .map(|(rule, session)| RuleObject::new(rule, *session))
                    .collect::<Vec<_>>(),
            );
        }
        if all.is_empty() {
            remark(&format!("{} has no rules, so every request asks.", tilde(&self.paths.config)));
        }
        let row = |(rule, session): &(Rule, Option<SessionId>)| {
            let scope =
                session.map(|id| format!("session {id}")).or(rule.project.as_deref().map(tilde));
            let pattern = &rule.pattern;
            vec![
                rule.action.to_string(),
                pattern.key().into(),
                pattern.text().into(),
                scope.unwrap_or("everywhere".into()),
            ]
        };
        print_table(&["ACTION", "KIND", "PATTERN", "WHERE"], all.iter().map(row))
    }

    fn check(&self, request: Pattern, folder: &std::path::Path, form: Form) -> Result<()> {
        let folder = folder
            .canonicalize()
            .with_context(|| format!("Cannot use the folder {}", folder.display()))?;
        let place = Place::new(&folder, home_dir().as_deref(), &self.paths.own(), false);
        let target = [place.resolve(request.text())];
        let subject = match &request {
            Pattern::Command(text) => Subject::Command { text, cwd: None },
            Pattern::Edit(_) => Subject::Edit(&target),
            Pattern::Mcp(name) => {
                let (server, tool) =
                    name.split_once('/').ok_or_else(|| anyhow!("Write the tool as SERVER/TOOL"))?;
                Subject::Mcp { server, tool }
            }
        };
        let rules =
            rules::for_project(Config::load(&self.paths.config)?.rules, &project_of(&folder));
        let verdict = rules::judge(&rules, &subject, &place);
        let warnings = rules::warnings(&subject, &place);
        if form.json {
            let rules = verdict.rules.iter().map(|rule| RuleObject::new(rule, None)).collect();
            return print_json(&CheckObject {
                action: verdict.action,
                reason: verdict.reason,
                rules,
                warnings: warnings.iter().map(ToString::to_string).collect(),
            });
        }
        print(&format!("{}\n{}", verdict.action, verdict.reason))?;
        warnings.iter().try_for_each(|warning| print(&format!("! {warning}")))
    }
}
