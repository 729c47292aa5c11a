"""The tools of `/mcp/agent`, under the names and arguments that prompts for gravity-field memories use."""
