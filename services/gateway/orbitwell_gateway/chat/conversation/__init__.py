"""Reading a client's history: what the user really said, and which earlier round each turn was."""
