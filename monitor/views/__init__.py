"""What people are shown of an evaluation: the same for pages, the API and saved reports."""
