"""The Decision and its parts, as they appear in JSON. Null means unknown, never zero."""
