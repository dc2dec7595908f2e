"""The inputs of a decision: what was measured, and what the config says."""
