"""Confidence intervals and tests on paired samples, valid however often one looks."""
