//! A question from an agent, as a small form.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Form {
    pub message: String,
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub id: String,
    pub label: String,
    pub help: String,
    pub required: bool,
    pub kind: FieldKind,
    pub default: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FieldKind {
    Text {
        secret: bool,
    },
    Number {
        whole: bool,
        min: Option<f64>,
        max: Option<f64>,
    },
    YesOrNo,
    /// `other` lets the user write an answer of their own.
    One {
        picks: Vec<Pick>,
        other: bool,
    },
    Many {
        picks: Vec<Pick>,
    },
}

/// One of the values on offer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pick {
    pub value: String,
    pub label: String,
    pub help: String,
}

impl Pick {
    pub fn new(value: &str, label: &str, help: &str) -> Pick {
        let label = if label.is_empty() { value } else { label };
        Pick { value: value.to_owned(), label: label.to_owned(), help: help.to_owned() }
    }
}

impl Form {
    /// The questions and what is on offer, a line each.
    pub fn summary(&self) -> String {
        let mut lines = Vec::from_iter(Some(self.message.clone()).filter(|line| !line.is_empty()));
        for field in &self.fields {
            let question = if field.help.is_empty() { &field.label } else { &field.help };
            lines.push(match &field.kind {
                FieldKind::One { picks, .. } | FieldKind::Many { picks } => {
                    let labels: Vec<&str> = picks.iter().map(|pick| pick.label.as_str()).collect();
                    format!("{question} ({})", labels.join(", "))
                }
                _ => question.clone(),
            });
        }
        lines.join("\n")
    }
}

impl FieldKind {
    pub fn picks(&self) -> &[Pick] {
        match self {
            FieldKind::One { picks, .. } | FieldKind::Many { picks } => picks,
            _ => &[],
        }
    }
}

impl Field {
    /// The value that typed text stands for, or why it stands for none.
    pub fn read(&self, text: &str) -> Result<Value, String> {
        let picks = self.kind.picks();
        let picked = picks.iter().find(|pick| pick.value == text).map(|pick| pick.value.as_str());
        let offered = || {
            format!(
                "choose from {}",
                Vec::from_iter(picks.iter().map(|pick| &*pick.value)).join(", ")
            )
        };
        match self.kind {
            FieldKind::Text { .. } | FieldKind::One { other: true, .. } => Ok(text.into()),
            FieldKind::One { .. } => picked.map(Value::from).ok_or_else(offered),
            FieldKind::Many { .. } => picked.map(|value| Value::from([value])).ok_or_else(offered),
            FieldKind::YesOrNo => match text.to_lowercase().as_str() {
                "yes" | "true" => Ok(true.into()),
                "no" | "false" => Ok(false.into()),
                _ => Err("write yes or no".into()),
            },
            FieldKind::Number { whole, min, max } => {
                let number = text
                    .trim()
                    .parse()
                    .ok()
                    .filter(|n: &f64| n.is_finite() && !(whole && n.fract() != 0.0));
                let number =
                    number.ok_or(if whole { "write a whole number" } else { "write a number" })?;
                match (min.filter(|&min| number < min), max.filter(|&max| number > max)) {
                    (Some(min), _) => Err(format!("write {min} or more")),
                    (_, Some(max)) => Err(format!("write {max} or less")),
                    _ => Ok(if whole { (number as i64).into() } else { number.into() }),
                }
            }
        }
    }
}
