"""The chat protocols as the gateway reads and edits them. Nothing here does I/O."""
