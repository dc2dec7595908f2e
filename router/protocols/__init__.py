"""The requests, replies, streams and usage of the LLM APIs that the router speaks."""
