//! The config's syntax, and its checks.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use toml::{Spanned, Value};

use super::agent_table::AgentTable;
use super::mistake::unknown;
use super::project::{Checkpoints, ProjectTable};
use super::{Config, McpServer, McpTransport, Mistake, Notify, Ui, home_dir, presets};
use crate::cost::{Budget, Money, Prices, Rates};
use crate::rules::{Action, Pattern, Rule};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct File {
    agents: BTreeMap<Spanned<String>, AgentTable>,
    pub rules: Vec<Spanned<RuleTable>>,
    mcp: BTreeMap<Spanned<String>, McpTable>,
    projects: BTreeMap<Spanned<String>, ProjectTable>,
    checkpoints: Checkpoints,
    budget: BudgetTable,
    quota: QuotaTable,
    prices: BTreeMap<String, PriceTable>,
    hub: HubTable,
    outside: OutsideTable,
    ui: Ui,
    notify: Notify,
    keys: BTreeMap<String, Words>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuleTable {
    action: Spanned<String>,
    command: Option<Spanned<String>>,
    edit: Option<Spanned<String>>,
    mcp: Option<Spanned<String>>,
    reads: Option<Spanned<bool>>,
    unless_warned: Option<Spanned<bool>>,
    exact: Option<Spanned<bool>>,
    project: Option<Spanned<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct BudgetTable {
    session_usd: Option<Amount>,
    daily_usd: Option<Amount>,
    session_tokens: Option<u64>,
    daily_tokens: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct QuotaTable {
    stop_at: Option<Percent>,
}

struct Percent(f64);

impl<'de> Deserialize<'de> for Percent {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Percent, D::Error> {
        let number = Amount::deserialize(source).ok().filter(|it| (1.0..=100.0).contains(&it.0));
        let percent = number.map(|number| Percent(number.0));
        percent.ok_or_else(|| Error::custom("write a plain number from 1 to 100, such as 90"))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PriceTable {
    input: Amount,
    output: Amount,
    cache_read: Option<Amount>,
    cache_write: Option<Amount>,
    cache_write_1h: Option<Amount>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct HubTable {
    park_minutes: Option<Amount>,
    wire_log: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct OutsideTable {
    watch: Option<bool>,
}

/// A number that is not negative.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Amount(pub f64);

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Amount, D::Error> {
        let value = Value::deserialize(source)?;
        let number = value.as_float().or(value.as_integer().map(|whole| whole as f64));
        let amount = number.filter(|number| (0.0..=1e7).contains(number)).map(Amount);
        amount.ok_or_else(|| Error::custom("write a plain number from 0 to 10000000, such as 2.5"))
    }
}

/// A variable's value, which people also write as a number or as true.
pub struct Scalar(pub String);

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Scalar, D::Error> {
        match Value::deserialize(source)? {
            Value::String(text) => Ok(Scalar(text)),
            value @ (Value::Integer(_) | Value::Boolean(_)) => Ok(Scalar(value.to_string())),
            _ => Err(Error::custom("write the value in quotes")),
        }
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "write one string, or a list of strings")]
pub enum Words {
    One(String),
    Many(Vec<String>),
}

impl Words {
    pub fn into_list(self) -> Vec<String> {
        match self {
            Words::One(word) => vec![word],
            Words::Many(words) => words,
        }
    }
}

/// A list of words, or one string that is split as a shell would. No shell runs it.
pub fn command<'de, D: Deserializer<'de>>(source: D) -> Result<Option<Vec<String>>, D::Error> {
    let mut words = match Words::deserialize(source)? {
        Words::One(line) => {
            shlex::split(&line).ok_or_else(|| Error::custom("a quote is not closed"))?
        }
        Words::Many(words) => words,
    };
    let program = words.first_mut().filter(|program| !program.is_empty());
    let program = program.ok_or_else(|| Error::custom("it is empty; name a program"))?;
    *program = expand_home(program).display().to_string();
    Ok(Some(words))
}

pub fn expand_home(path: &str) -> PathBuf {
    let rest = if path == "~" { Some("") } else { path.strip_prefix("~/") };
    rest.zip(home_dir()).map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}

pub fn project_path(written: &Spanned<String>) -> Result<PathBuf, Fault> {
    let folder = expand_home(written.as_ref());
    let complaint =
        || (written.span(), "write the project's full path, or start it with ~/".into());
    folder.is_absolute().then(|| folder.canonicalize().unwrap_or(folder)).ok_or_else(complaint)
}

/// Where in the text, and why.
pub type Fault = (Range<usize>, String);

pub fn fixed_word<T: Copy>(
    what: &str,
    word: &Spanned<String>,
    valid: &[(&str, T)],
) -> Result<T, Fault> {
    let found = valid.iter().find(|(name, _)| name.eq_ignore_ascii_case(word.as_ref().trim()));
    let names: Vec<&str> = valid.iter().map(|(name, _)| *name).collect();
    found
        .map(|(_, value)| *value)
        .ok_or_else(|| (word.span(), unknown(what, word.as_ref(), &names)))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct McpTable {
    #[serde(deserialize_with = "command")]
    command: Option<Vec<String>>,
    env: BTreeMap<String, Scalar>,
    url: Option<String>,
    token_env: Option<String>,
    trusted: bool,
}

impl McpTable {
    fn into_server(self, name: &Spanned<String>) -> Result<McpServer, Fault> {
        let fault = |cause: &str| Err((name.span(), cause.to_owned()));
        // Agents build tool names from it, and join the parts with two underscores.
        let is_plain =
            |character: char| character.is_ascii_alphanumeric() || "-_".contains(character);
        if name.as_ref().is_empty()
            || !name.as_ref().chars().all(is_plain)
            || name.as_ref().contains("__")
        {
            return fault("name a server with letters, digits, hyphens and single underscores");
        }
        let env: BTreeMap<_, _> =
            self.env.into_iter().map(|(name, value)| (name, value.0)).collect();
        let transport = match (self.command, self.url, self.token_env) {
            (Some(command), None, None) => McpTransport::Stdio { command, env },
            (None, Some(url), _)
                if !["http://", "https://"].iter().any(|scheme| url.starts_with(scheme)) =>
            {
                return fault("its `url` must start with http:// or https://");
            }
            (None, Some(url), token_env) if env.is_empty() => McpTransport::Http { url, token_env },
            _ => {
                return fault(
                    "a server needs either `command` (and `env`) or `url` (and `token_env`)",
                );
            }
        };
        Ok(McpServer { name: name.as_ref().clone(), transport, trusted: self.trusted })
    }
}

impl RuleTable {
    pub fn to_rule(&self) -> Result<Rule, Fault> {
        let actions = [("allow", Action::Allow), ("ask", Action::Ask), ("deny", Action::Deny)];
        let action = fixed_word("action", &self.action, &actions)?;
        let of = |text: &Option<Spanned<String>>, pattern: fn(String) -> Pattern| {
            text.as_ref().map(|text| (text.span(), pattern(text.as_ref().clone())))
        };
        if let Some(reads) = self.reads.as_ref().filter(|reads| !reads.as_ref()) {
            return Err((reads.span(), "write `reads = true`, or take the rule out".into()));
        }
        let patterns = [
            of(&self.command, Pattern::Command),
            of(&self.edit, Pattern::Edit),
            of(&self.mcp, Pattern::Mcp),
            self.reads.as_ref().map(|reads| (reads.span(), Pattern::Reads)),
        ];
        let Ok([(span, pattern)]) =
            <[_; 1]>::try_from(Vec::from_iter(patterns.into_iter().flatten()))
        else {
            let cause = "a rule needs exactly one of `command`, `edit`, `mcp` and `reads`";
            return Err((self.action.span(), cause.into()));
        };
        let is_set = |key: &Option<Spanned<bool>>| key.as_ref().is_some_and(|key| *key.as_ref());
        let rule = Rule {
            action,
            pattern,
            project: self.project.as_ref().map(project_path).transpose()?,
            unless_warned: is_set(&self.unless_warned),
            exact: is_set(&self.exact),
        };
        rule.validate().map_err(|cause| (span, cause))?;
        Ok(rule)
    }

    /// Where its last value ends.
    pub fn end(&self) -> usize {
        let texts = [&self.command, &self.edit, &self.mcp, &self.project].into_iter().flatten();
        let switches = [&self.reads, &self.unless_warned, &self.exact].into_iter().flatten();
        let spans = texts.map(Spanned::span).chain(switches.map(Spanned::span));
        spans.map(|span| span.end).fold(self.action.span().end, usize::max)
    }
}

impl File {
    pub fn read(text: &str, path: &Path) -> Result<File, Mistake> {
        toml::from_str(text).map_err(|error| {
            Mistake::at(path, text, error.span().unwrap_or_default().start, error.message())
        })
    }

    fn into_config(self) -> Result<Config, Fault> {
        let names: Vec<String> = self.agents.keys().map(|name| name.as_ref().clone()).collect();
        let names: Vec<&str> = names.iter().map(String::as_str).chain(presets::names()).collect();
        let own = self.agents.into_iter().map(|(name, table)| table.into_agent(&name, &names));
        let mut agents = own.collect::<Result<Vec<_>, _>>()?;
        for preset in presets::names().into_iter().filter_map(presets::find) {
            if !agents.iter().any(|agent| agent.name.eq_ignore_ascii_case(&preset.name)) {
                agents.push(preset);
            }
        }
        let rates = |(model, table): (String, PriceTable)| {
            let [cache_read, cache_write, cache_write_1h] =
                [table.cache_read, table.cache_write, table.cache_write_1h]
                    .map(|rate| rate.map(|rate| rate.0));
            (
                model,
                Rates {
                    input: table.input.0,
                    output: table.output.0,
                    cache_read,
                    cache_write,
                    cache_write_1h,
                },
            )
        };
        let budget = |usd: Option<Amount>, tokens| Budget {
            usd: usd.map(|usd| Money::from_units(usd.0)),
            tokens,
        };
        let minutes = self.hub.park_minutes.map_or(30.0, |minutes| minutes.0);
        let keys = self.keys.into_iter().map(|(action, keys)| (action, keys.into_list()));
        Ok(Config {
            agents,
            mcp: self
                .mcp
                .into_iter()
                .map(|(name, table)| table.into_server(&name))
                .collect::<Result<_, _>>()?,
            rules: self
                .rules
                .iter()
                .map(|table| table.as_ref().to_rule())
                .collect::<Result<_, _>>()?,
            projects: (self.projects.into_iter())
                .map(|(folder, table)| table.into_project(&folder))
                .collect::<Result<_, _>>()?,
            checkpoints: self.checkpoints,
            prices: Prices { overrides: self.prices.into_iter().map(rates).collect() },
            session_budget: budget(self.budget.session_usd, self.budget.session_tokens),
            daily_budget: budget(self.budget.daily_usd, self.budget.daily_tokens),
            quota_stop_at: self.quota.stop_at.map(|percent| percent.0),
            park_after: (minutes > 0.0).then(|| Duration::from_secs_f64(minutes * 60.0)),
            wire_log: self.hub.wire_log,
            watches_outside: self.outside.watch == Some(true),
            offers_outside: self.outside.watch.is_none(),
            ui: self.ui,
            notify: self.notify,
            keys: keys.collect(),
        })
    }
}

pub fn parse(text: &str, path: &Path) -> Result<Config, Mistake> {
    let config = File::read(text, path)?.into_config();
    config.map_err(|(span, cause)| Mistake::at(path, text, span.start, &cause))
}
