"""The state directory: one lock, one database, one atomic commit."""
