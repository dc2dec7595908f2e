"""The router as a service: its socket, worker processes, reloads and shutdown."""
