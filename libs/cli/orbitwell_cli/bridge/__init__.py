"""`orbitwell mcp`: MCP on standard input and output, for clients that start their servers themselves."""
