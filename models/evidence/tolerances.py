"""How far the evidence may differ from what would be bought, and still count. See docs/method.md."""

MIN_CHECKED_SHARE = 0.5
"""A kind of request is unchecked if checks of content see it only this share as often as the rest."""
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
REFUSED_SHARE = 0.9
"""A kind of request is unsupported if the candidate turned this share of its pairs away as invalid."""
MOST_WEIGHT = 4
"""A kind with few pairs counts as unsampled if its share of the demand is this many times its sample's."""
MIX_ERRORS = 4
"""A kind's shares of the sample and of the demand differ if they are this many standard errors apart."""
SOURCE_ERRORS = 2.5
"""Replayed and live pairs, or earlier and later ones, disagree beyond this many standard errors."""
LENGTH_FACTOR = 1.5
"""Where only mean lengths are known, a request of the demand may cost this many times a sampled one."""
RARE_TAG_SHARE = 0.001
"""Tags on a smaller share of the requests count together as one kind."""
LARGE_CONVERSATION_SHARE = 0.02
"""A conversation with this share of the requests is a kind of its own, if conversations were drawn whole."""
LOW_ACCEPTANCE = 0.5
"""The checks, or the SLO, are in doubt if the API itself passes them less often than this."""
MOST_RELATIVE_MARGIN = 0.04
"""While they are, the quality margin may be at most this share of the API's acceptance."""
LABELS_FOR_A_JUDGE = 100
"""A commitment may rest on a model judge once this many labelled pairs have failed to contradict it."""
