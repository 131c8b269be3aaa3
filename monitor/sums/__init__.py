"""Joined rows become sums per pane, and panes become windows."""
