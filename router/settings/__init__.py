"""Load and validate breakeven.toml."""
