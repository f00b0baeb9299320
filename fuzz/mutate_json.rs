//! Changes one value in lines of JSON. Nearly every change to their bytes would leave no JSON.

use std::hash::{DefaultHasher, Hasher};

use libfuzzer_sys::fuzzer_mutate;
use serde_json::{Value, json};

struct Dice(DefaultHasher);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0.write_u8(0);
        self.0.finish() as usize % limit.max(1)
    }

    /// A value at some depth of this one.
    fn descend<'a>(&mut self, value: &'a mut Value) -> &'a mut Value {
        let count = value.as_array().map(Vec::len).or(value.as_object().map(|it| it.len()));
        if count.unwrap_or_default() == 0 || self.below(8) == 0 {
            return value;
        }
        let index = self.below(count.unwrap_or_default());
        self.descend(match value {
            Value::Array(items) => &mut items[index],
            Value::Object(fields) => fields.values_mut().nth(index).expect("it was counted"),
            _ => unreachable!("it has no children"),
        })
    }
}

pub fn mutate(bytes: &mut [u8], size: usize, most: usize, seed: u32) -> usize {
    let mut dice = Dice(DefaultHasher::new());
    dice.0.write_u32(seed);
    let lines = bytes[..size].split(|byte| *byte == b'\n');
    let mut records = Value::from_iter(lines.flat_map(serde_json::from_slice::<Value>));
    if records[0].is_null() || dice.below(8) == 0 {
        return fuzzer_mutate(bytes, size, most);
    }
    let other = dice.descend(&mut records).clone();
    let value = dice.descend(&mut records);
    let odd =
        json!([null, true, false, 0, -1, u64::MAX, i64::MAX, i64::MIN, 1e308, "", "é", [], {}]);
    *value = match (dice.below(4), value.take()) {
        (0 | 1, Value::String(text)) => {
            let mut buffer = [text.as_bytes(), &[0; 32]].concat();
            let room = buffer.len();
            let length = fuzzer_mutate(&mut buffer, text.len(), room);
            String::from_utf8_lossy(&buffer[..length]).into()
        }
        (0 | 1, Value::Array(mut items)) if !items.is_empty() => {
            let item = items.remove(dice.below(items.len()));
            (0..dice.below(3))
                .for_each(|_| items.insert(dice.below(items.len() + 1), item.clone()));
            items.into()
        }
        (2, _) => other,
        _ => odd[dice.below(odd.as_array().map_or(0, Vec::len))].clone(),
    };
    let lines = records.as_array().into_iter().flatten().map(|record| format!("{record}\n"));
    let text = String::from_iter(lines);
    if text.is_empty() || text.len() > most {
        return fuzzer_mutate(bytes, size, most);
    }
    bytes[..text.len()].copy_from_slice(text.as_bytes());
    text.len()
}
