"""Drive the real daemon through faults, and compare what it counts with a batch computation."""
