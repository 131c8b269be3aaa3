"""Predictions meet their labels, whatever the order, in a store on disk."""
