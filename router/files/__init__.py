"""Read users' files, and write Breakeven's own files safely."""
