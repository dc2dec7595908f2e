"""A first estimate for `breakeven plan`, made before any experiment has run."""
