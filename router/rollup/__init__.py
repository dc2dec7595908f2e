"""A cache that joins the ledger's rows into one row per call, so that verdicts stay quick."""
