"""Fill in the figures and warnings that a Decision shows beside its verdict."""
