"""The ledger's files, on disk and in an object store."""
