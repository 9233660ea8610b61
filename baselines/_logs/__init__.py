"""Writing and reading the log formats."""
