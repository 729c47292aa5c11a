"""Recall holds the one searchable copy of memories and turns, and finds and ranks them."""
