"""Emulated endpoints, for trying Breakeven with no key and no GPU."""
