"""Clients at work on a cluster while its processes are killed and paused, and a check of what they were promised."""
