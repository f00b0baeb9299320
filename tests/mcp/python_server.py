"""A stdio server on the official Python SDK, of either major version."""

from mcp.types import ToolAnnotations

try:
    from mcp.server.mcpserver import MCPServer as Server
except ImportError:
    from mcp.server.fastmcp import FastMCP as Server

server = Server("sums", instructions="Adds numbers.")


@server.tool(annotations=ToolAnnotations.model_validate({"readOnlyHint": True, "openWorldHint": False}))
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def forget() -> str:
    """Forget everything."""
    return "forgotten"


server.run()
