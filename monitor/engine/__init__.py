"""The stages wired together, the same for a live daemon, the demo and a replay."""
