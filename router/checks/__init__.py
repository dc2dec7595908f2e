"""The checks that decide whether an answer is accepted."""
