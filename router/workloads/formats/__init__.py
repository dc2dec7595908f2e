"""The workload formats, one in each file."""
