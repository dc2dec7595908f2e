"""A serving process's metrics and log."""
