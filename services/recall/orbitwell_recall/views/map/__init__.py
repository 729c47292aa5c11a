"""The field as a map."""
