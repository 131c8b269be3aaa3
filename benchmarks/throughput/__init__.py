"""The daemon and its rivals, doing the same job on the same real broker."""
