"""The live vault: each memory as a Markdown file, written from the log, whose edits become events."""
