"""Read requests, logs and traces as workloads, and summarise them."""
