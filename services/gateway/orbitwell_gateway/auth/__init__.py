"""The owner's password, browser logins, and OAuth for hosted connectors."""
