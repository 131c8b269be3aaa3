"""Whether the predictions and labels arriving can be trusted as evidence."""
