"""The configuration file: its schema, and loading it with errors that point at a line."""
