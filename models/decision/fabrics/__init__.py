"""What a deployment's fabric is worth in capacity and dollars, and whether it was verified."""
