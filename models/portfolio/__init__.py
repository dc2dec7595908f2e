"""One decision for the whole bill: what stays, moves to a host or shares a fleet. Start at decide.py."""
