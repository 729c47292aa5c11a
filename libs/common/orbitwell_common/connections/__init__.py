"""The connections to NATS and SQLite that the log, the bus and the key-value store share."""
