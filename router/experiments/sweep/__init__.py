"""Raise the load on one replica until it misses the SLO, to measure its capacity."""
