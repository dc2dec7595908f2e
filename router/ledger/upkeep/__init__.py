"""Seal, upload, compact and prune the ledger's files."""
