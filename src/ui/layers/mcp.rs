//! The MCP servers and their tools.

use crate::ui::app::App;

pub fn open_mcp(_app: &mut App) {}
