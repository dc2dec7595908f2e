"""Judge each option as justified, not justified or undecided, and say why."""
