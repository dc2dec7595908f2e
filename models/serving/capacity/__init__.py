"""How much load one replica can take within an SLO."""
