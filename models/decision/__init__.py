"""Turn an experiment's evidence and scenario into a Decision. Start at `decide.py`."""
