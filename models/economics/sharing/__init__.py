"""Several workloads on one fleet: their summed load, and how their replicas are packed onto nodes."""
