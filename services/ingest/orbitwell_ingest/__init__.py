"""Ingest decides what is written: it validates, removes duplicates, splits, embeds and erases."""
