"""How the verdict responds when its inputs change."""
