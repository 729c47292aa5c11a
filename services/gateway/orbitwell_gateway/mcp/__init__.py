"""MCP: three sets of tools, each a thin view of the commands and queries that REST offers."""

PATHS = {"everyday": "/mcp", "agent": "/mcp/agent", "companion": "/mcp/companion"}
