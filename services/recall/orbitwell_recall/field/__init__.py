"""What a space has learned from use, and how that enters a search."""
