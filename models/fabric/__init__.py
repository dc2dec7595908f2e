"""The wiring between GPUs: how fast it should be, and whether a node has what was sold."""
