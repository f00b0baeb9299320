//! Judges one value that we send. Codex ignores a field that it does not know, so unlike a plain
//! validator this refuses one.

use serde_json::Value;

use super::schema::{Schema, Shape};

pub fn check(schema: &Schema, root: &Value, sent: &Value) -> Result<(), String> {
    let mut causes = Vec::new();
    for shape in schema.shapes(root)?.iter().filter(|shape| has_type_of(shape, sent)) {
        match fits(schema, shape, sent) {
            Ok(()) => return Ok(()),
            Err(cause) => causes.push(cause),
        }
    }
    causes.dedup();
    Err(if causes.is_empty() { format!("{sent} has the wrong type") } else { causes.join(", or ") })
}

fn has_type_of(shape: &Shape, sent: &Value) -> bool {
    match sent {
        Value::Null => shape.has_type("null"),
        Value::Bool(_) => shape.has_type("boolean"),
        Value::Number(number) => {
            shape.has_type("number") || !number.is_f64() && shape.has_type("integer")
        }
        Value::String(_) => shape.has_type("string"),
        Value::Array(_) => shape.has_type("array"),
        Value::Object(_) => shape.has_type("object"),
    }
}

fn fits(schema: &Schema, shape: &Shape, sent: &Value) -> Result<(), String> {
    if shape.is_open() {
        return Ok(());
    }
    if shape.values().is_some_and(|values| !values.contains(sent)) {
        return Err(format!("the schema has no variant {sent}"));
    }
    if let (Value::Array(elements), Some(inner)) = (sent, shape.elements()) {
        return elements.iter().try_for_each(|element| check(schema, inner, element));
    }
    let Value::Object(fields) = sent else { return Ok(()) };
    if let Some(name) = shape.required().find(|name| !fields.contains_key(*name)) {
        return Err(format!("{name} is required"));
    }
    for (name, field) in fields {
        let inner = shape.property(name).or(shape.other_properties());
        let inner = inner.ok_or(format!("the schema has no field {name}"))?;
        check(schema, inner, field).map_err(|cause| format!("{name}: {cause}"))?;
    }
    Ok(())
}
