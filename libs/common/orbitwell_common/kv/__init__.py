"""The key-value store, for what is not history: its port, and an adapter for each topology."""
