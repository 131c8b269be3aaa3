"""Run history through the daemon's engine, with event time as the wall clock."""
