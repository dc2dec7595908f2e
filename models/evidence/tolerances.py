"""How far the evidence may differ from what would be bought, and still count. See docs/method.md."""

MIN_CHECKED_SHARE = 0.5
"""A kind of request counts as checked if a check of content saw this share of its pairs."""
MIN_PRICED_SHARE = 0.8
"""A sampled cost counts as known if it is known on this share of the pairs."""
