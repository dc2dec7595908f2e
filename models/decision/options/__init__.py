"""List the ways to serve a workload, and work out the capacity and cost of each."""
