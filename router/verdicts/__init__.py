"""Verdicts that take more than one reading: the whole bill, changes over time, and two candidates."""
