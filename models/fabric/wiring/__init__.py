"""How long collectives take on a given interconnect."""
