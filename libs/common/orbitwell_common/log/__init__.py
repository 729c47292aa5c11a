"""The log: its port, and an adapter for each topology."""
