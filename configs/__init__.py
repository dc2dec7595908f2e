"""Data that ships with Breakeven: the catalogue, fitted constants and example configs."""
