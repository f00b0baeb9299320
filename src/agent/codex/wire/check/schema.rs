//! The part of JSON Schema that Codex's bundle uses, and the trimming of that bundle.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::agent::{list, text};

/// The keywords that constrain nothing.
const ANNOTATIONS: [&str; 5] = ["$schema", "title", "description", "default", "format"];

/// A bundle of definitions, which remembers what was looked up in it.
pub struct Schema {
    definitions: BTreeMap<String, Value>,
    used: RefCell<BTreeSet<String>>,
    /// The methods that were looked up, each with the definition that lists it.
    used_methods: RefCell<BTreeSet<(String, String)>>,
}

/// One way to satisfy a schema: all of these parts hold, and none has a choice left in it.
#[derive(Clone)]
pub struct Shape<'a>(Vec<&'a Value>);

impl<'a> Shape<'a> {
    fn keyword(&self, name: &str) -> Option<&'a Value> {
        self.0.iter().find_map(|part| part.get(name))
    }

    pub fn is_open(&self) -> bool {
        ["type", "properties", "enum", "const"].iter().all(|name| self.keyword(name).is_none())
    }

    pub fn has_type(&self, name: &str) -> bool {
        let mut types = self.0.iter().filter_map(|part| part.get("type"));
        types.all(|types| types == name || list(types).iter().any(|one| one == name))
    }

    /// The only values allowed, if the schema lists them.
    pub fn values(&self) -> Option<&'a [Value]> {
        self.keyword("enum").map(list).or(self.keyword("const").map(std::slice::from_ref))
    }

    pub fn properties(&self) -> impl Iterator<Item = (&'a String, &'a Value)> {
        self.0.iter().filter_map(|part| part["properties"].as_object()).flatten()
    }

    pub fn property(&self, name: &str) -> Option<&'a Value> {
        self.properties().find(|(key, _)| *key == name).map(|(_, schema)| schema)
    }

    pub fn other_properties(&self) -> Option<&'a Value> {
        self.keyword("additionalProperties").filter(|schema| **schema != false)
    }

    pub fn required(&self) -> impl Iterator<Item = &'a str> {
        self.0.iter().flat_map(|part| list(&part["required"])).map(text)
    }

    pub fn elements(&self) -> Option<&'a Value> {
        self.keyword("items")
    }
}

impl Schema {
    /// Reads `codex_app_server_protocol.schemas.json`, whose `v2` holds further definitions.
    pub fn from_generated(bundle: &Value) -> Schema {
        let entries = |json: &Value| json.as_object().cloned().unwrap_or_default();
        let mut definitions = BTreeMap::from_iter(entries(&bundle["definitions"]));
        let newer = entries(&definitions.remove("v2").unwrap_or_default());
        definitions.extend(newer.into_iter().map(|(name, schema)| (format!("v2/{name}"), schema)));
        Schema { definitions, used: RefCell::default(), used_methods: RefCell::default() }
    }

    /// The definitions and methods that were looked up, one definition a line.
    pub fn trimmed(&self) -> String {
        let (used, methods) = (self.used.borrow(), self.used_methods.borrow());
        let line = |name: &String| {
            let mut schema = self.definitions[name].clone();
            if let Some(Value::Array(choices)) = schema.get_mut("oneOf") {
                choices.retain(|choice| {
                    method_of(choice)
                        .is_none_or(|method| methods.contains(&(name.clone(), method.into())))
                });
            }
            remove_annotations(&mut schema);
            schema.sort_all_objects();
            format!("\"{name}\":{schema}")
        };
        let lines: Vec<String> = used.iter().map(line).collect();
        format!("{{\"definitions\":{{\n{}\n}}}}\n", lines.join(",\n"))
    }

    fn definition(&self, name: &str) -> Result<&Value, String> {
        let schema = self.definitions.get(name).ok_or(format!("the schema has no {name}"))?;
        self.used.borrow_mut().insert(name.to_owned());
        Ok(schema)
    }

    /// The schema of a method's params. `side` is a list of methods, such as `ClientRequest`.
    pub fn params(&self, side: &str, method: &str) -> Result<&Value, String> {
        let mut choices = list(&self.definition(side)?["oneOf"]).iter();
        let found = choices.find(|choice| method_of(choice) == Some(method));
        let found = found.ok_or(format!("{side} has no such method"))?;
        self.used_methods.borrow_mut().insert((side.to_owned(), method.to_owned()));
        Ok(&found["properties"]["params"])
    }

    /// The schema of a method's result. Only their names link `XResponse` to `XParams`.
    pub fn result(&self, side: &str, method: &str) -> Result<&Value, String> {
        let params = referenced(self.params(side, method)?).unwrap_or_default();
        self.definition(&format!("{}Response", params.trim_end_matches("Params")))
    }

    pub fn shapes<'a>(&'a self, schema: &'a Value) -> Result<Vec<Shape<'a>>, String> {
        if let Some(name) = referenced(schema) {
            return self.shapes(self.definition(name)?);
        }
        let each = list(&schema["allOf"]).iter().map(std::slice::from_ref);
        let choices = each.chain([list(&schema["oneOf"]), list(&schema["anyOf"])]);
        let mut shapes = vec![Shape(vec![schema])];
        for choice in choices.filter(|choice| !choice.is_empty()) {
            let mut combined = Vec::new();
            for option in choice {
                for Shape(added) in self.shapes(option)? {
                    combined
                        .extend(shapes.iter().map(|shape| Shape([&shape.0[..], &added].concat())));
                }
            }
            shapes = combined;
        }
        Ok(shapes)
    }
}

fn referenced(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.strip_prefix("#/definitions/")
}

fn method_of(choice: &Value) -> Option<&str> {
    choice["properties"]["method"]["enum"][0].as_str()
}

fn remove_annotations(schema: &mut Value) {
    match schema {
        Value::Array(schemas) => schemas.iter_mut().for_each(remove_annotations),
        Value::Object(keywords) => {
            keywords.retain(|keyword, _| !ANNOTATIONS.contains(&keyword.as_str()));
            for (keyword, inner) in keywords {
                match inner.as_object_mut().filter(|_| keyword == "properties") {
                    // A property may itself be called `title` or `description`.
                    Some(properties) => properties.values_mut().for_each(remove_annotations),
                    None => remove_annotations(inner),
                }
            }
        }
        _ => {}
    }
}
