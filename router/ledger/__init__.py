"""The ledger, a folder of immutable files. `journal.py` writes to it and `reader.py` reads it."""
