"""Run work in child processes, so that it cannot stall the process that serves clients."""
