//! MCP in both directions. This is the only module that knows rmcp.
