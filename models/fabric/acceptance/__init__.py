"""Check what was gathered on a node against what the vendor sold."""
