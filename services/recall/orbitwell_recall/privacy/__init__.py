"""What may not be shown unasked, and what else says the same."""
