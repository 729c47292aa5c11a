"""Recall's fold of the log, and what keeps the indexes in step with it."""
