//! A whole transcript, read page by page.

use anyhow::Result;

use super::Link;
use crate::api::request;
use crate::session::{Change, Item, Part, Position, SessionId};

const CUT: &str = "\n[… the middle of this output was not kept …]\n";

/// Calls `each` with every item from this one on, and its text.
pub async fn read_items(
    hub: &Link,
    session: SessionId,
    first: u32,
    mut each: impl FnMut(u32, Item, String) -> Result<()>,
) -> Result<()> {
    let mut from = Position::head(first);
    let mut current: Option<(u32, Item, String)> = None;
    loop {
        let page = hub.call(request::ReadPage { session, from }).await?;
        let Some(last) = page.last() else {
            return current.map_or(Ok(()), |(id, item, text)| each(id, item, text));
        };
        from = last.at.successor();
        for Change { at, part } in page {
            match (part, &mut current) {
                (Part::Head(item), _) => {
                    if let Some((id, item, text)) = current.replace((at.item, *item, String::new()))
                    {
                        each(id, item, text)?;
                    }
                }
                (Part::Text(segment), Some((_, item, text))) => {
                    text.extend(item.follows_cut(at.part).then_some(CUT));
                    text.push_str(&segment.text);
                }
                (Part::Text(_), None) => {}
            }
        }
    }
}
