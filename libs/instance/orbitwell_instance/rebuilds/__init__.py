"""Replaying and reindexing beside the projections that are in use."""
