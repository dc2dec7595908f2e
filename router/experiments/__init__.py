"""Experiments that send their own traffic: replay, sweep and drill."""
