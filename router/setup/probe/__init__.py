"""`breakeven check`: find the faults of a set-up before they can pass for a bad model."""
