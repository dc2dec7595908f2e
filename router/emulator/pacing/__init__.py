"""When an emulated reply's tokens are sent."""
