"""Read providers' usage and cost exports, and join them into one bill."""
