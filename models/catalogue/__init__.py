"""The GPUs, systems, networks and model architectures that can be deployed."""
