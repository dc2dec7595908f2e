"""Write a first config, and check that a config works."""
