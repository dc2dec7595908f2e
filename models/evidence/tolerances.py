"""How far the evidence may differ from what would be bought, and still count. See docs/method.md."""

MIN_CHECKED_SHARE = 0.5
"""A kind of request counts as checked if a check of content saw this share of its pairs."""
MIN_PRICED_SHARE = 0.8
"""A sampled cost counts as known if it is known on this share of the pairs."""
SWEEP_DAYS = 180
"""A sweep counts as a measurement for this long. Engines, drivers and the set-up change in that time."""
MEAN_LENGTH_WITHIN = 1.25
"""A sweep's mean lengths must be within this factor of the traffic's."""
SPREAD_WITHIN = 0.15
"""The traffic's lengths may stray further from their mean than a sweep's did by this share of the mean."""
TAIL_WITHIN = 1.5
"""The traffic's 99th percentile of length may be this many times the sweep's longest request."""
CACHED_SHARE_WITHIN = 0.1
"""A sweep's share of cached input may be this much above the traffic's."""
INVOICE_WITHIN = 0.05
"""The meter agrees with an invoice if it is within this share of it."""
VOLUME_WITHIN = 1.25
"""A declared volume clashes with the counted one beyond this factor."""
