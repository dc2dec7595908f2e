"""Everything that touches a socket or a file: the proxy, experiments and the ledger."""
