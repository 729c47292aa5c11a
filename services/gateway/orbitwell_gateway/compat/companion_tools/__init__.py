"""The tools of `/mcp/companion`, under the names and arguments that prompts for companions use."""
