"""The queries that reduce the ledger to an experiment's Evidence."""
