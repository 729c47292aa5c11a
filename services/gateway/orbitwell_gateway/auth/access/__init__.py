"""What a token may ask, and what it is told. REST, MCP and the compatible routes all ask through `Space`."""
