"""The gate: what a prompt is reminded of, in which slot, and when to stay silent."""
