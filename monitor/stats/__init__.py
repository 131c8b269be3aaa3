"""Calibration statistics, as pure functions of sums."""
