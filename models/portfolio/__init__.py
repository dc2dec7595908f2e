"""One decision for the whole bill: which workloads stay, move to a host or share a fleet. Start at decide.py."""
