"""Keep keys, and whatever `redact` matches, out of everything that is copied, stored or logged."""
