"""One evaluation of a file or of two arrays."""
