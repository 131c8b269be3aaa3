"""Messages and files become columns of events."""
