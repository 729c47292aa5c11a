"""Reads of a whole space that rank nothing."""
