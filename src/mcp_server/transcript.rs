//! A transcript in pages that fit a model's context. A long text runs on over several.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::handlers::Call;
use crate::api::objects::ItemObject;
use crate::client::read_items;

const DEFAULT_ITEMS: usize = 50;
const PAGE_BYTES: usize = 32 << 10;
/// For a tool call's title, input or diff, which cannot be read on.
const FIELD_BYTES: usize = 8 << 10;
const CUT: &str = "\n[… cut; `watchdeck export` prints all of it …]";

pub async fn read(call: Call) -> Result<Value> {
    let session = call.session().await?.id;
    let (from, offset) = (call.get("from").unwrap_or(0), call.get("offset").unwrap_or(0));
    let limit = call.get("limit").unwrap_or(DEFAULT_ITEMS);
    let (mut items, mut room, mut next) = (Vec::new(), PAGE_BYTES, None);
    let reading = read_items(&call.hub, session, from, |id, item, text| {
        let start = if id == from { text.floor_char_boundary(offset) } else { 0 };
        if items.len() < limit && room > 0 {
            let end = text.floor_char_boundary(start + room);
            let item = shortened(json!(ItemObject::new(id, item, text[start..end].to_owned())));
            room = room.saturating_sub(item.to_string().len());
            items.push(item);
            next = (end < text.len()).then_some((id, end));
        } else {
            next = Some((id, start));
        }
        if next.is_some() {
            bail!("the page is full");
        }
        Ok(())
    });
    match (reading.await, next) {
        (_, Some((from, offset))) => {
            Ok(json!({"items": items, "next": {"from": from, "offset": offset}}))
        }
        (outcome, None) => outcome.map(|()| json!({"items": items, "next": null})),
    }
}

fn shortened(mut item: Value) -> Value {
    for field in ["title", "input", "diff"] {
        if let Some(Value::String(text)) = item.get_mut(field)
            && text.len() > FIELD_BYTES
        {
            text.replace_range(text.floor_char_boundary(FIELD_BYTES).., CUT);
        }
    }
    item
}
