"""The ledger's rows, columns and views."""
