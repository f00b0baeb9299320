//! Judges one place that a type reads.

use serde_json::{Value, json};

use super::sampler::{Kind, MAP_KEY, Step};
use super::schema::{Schema, Shape};

/// Fails unless Codex can send this kind of value at this path.
pub fn check(schema: &Schema, root: &Value, path: &[Step], kind: Kind) -> Result<(), String> {
    let mut shapes = schema.shapes(root)?;
    for &step in path {
        if shapes.iter().any(Shape::is_open) {
            return Ok(());
        }
        let mut next = Vec::new();
        for shape in &shapes {
            next.extend(follow(schema, shape, step)?);
        }
        if next.is_empty() {
            return Err(format!("the schema has no {step:?}"));
        }
        shapes = next;
    }
    let types: &[&str] = match kind {
        Kind::Any => return Ok(()),
        Kind::Boolean => &["boolean"],
        Kind::Integer => &["integer"],
        Kind::Number => &["number", "integer"],
        Kind::String => &["string"],
        Kind::Array => &["array"],
        Kind::Object => &["object"],
    };
    let fits = shapes.iter().any(|shape| types.iter().any(|name| shape.has_type(name)));
    if fits { Ok(()) } else { Err(format!("it is no {kind:?}")) }
}

fn follow<'a>(schema: &'a Schema, shape: &Shape<'a>, step: Step) -> Result<Vec<Shape<'a>>, String> {
    let inner: Vec<&Value> = match step {
        Step::Field(name) => shape.property(name).into_iter().collect(),
        Step::Element => shape.elements().into_iter().collect(),
        Step::MapValue => {
            shape.properties().map(|(_, inner)| inner).chain(shape.other_properties()).collect()
        }
        Step::Variant(name) => {
            let mut names = vec![shape.clone()];
            if let Some(tag) = shape.property("type") {
                names = schema.shapes(tag)?;
            }
            let is_it = names.iter().filter_map(Shape::values).flatten().any(|value| value == name);
            return Ok(Vec::from_iter(is_it.then(|| shape.clone())));
        }
    };
    let mut shapes = Vec::new();
    for inner in inner {
        shapes.extend(schema.shapes(inner)?);
    }
    Ok(shapes)
}

/// Messages that each have one odd value at this path, and nothing else.
pub fn damaged(path: &[Step]) -> [Value; 7] {
    let odd = [json!(null), json!(true), json!(-1), json!(0.5), json!("?"), json!([[]]), json!({})];
    odd.map(|odd| {
        path.iter().rev().fold(odd, |inner, step| match *step {
            Step::Field(name) => json!({name: inner}),
            Step::Element => json!([inner]),
            Step::MapValue => json!({MAP_KEY: inner}),
            Step::Variant(name) => {
                let mut object = inner.as_object().cloned().unwrap_or_default();
                object.insert("type".into(), name.into());
                object.into()
            }
        })
    })
}
