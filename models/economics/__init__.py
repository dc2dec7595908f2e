"""API prices, demand, fleet sizes, costs and cash flows."""
