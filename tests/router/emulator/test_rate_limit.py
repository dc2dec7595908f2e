import pytest

from router.emulator.pacing.rate_limit import RateLimits
from router.protocols.refusal import RefusalError
from router.settings.emulate import Emulate


def test_the_wait_is_exact_and_a_refusal_uses_up_nothing():
    limits = RateLimits(Emulate(requests_per_minute=2, tokens_per_minute=600))
    limits.take(550, now=0)
    with pytest.raises(RefusalError, match="600 tokens") as refused:
        limits.take(100, now=0)
    assert refused.value.headers == {"retry-after": "5", "retry-after-ms": "5000"}
    limits.take(100, now=5)
    with pytest.raises(RefusalError, match="2 requests"):
        limits.take(1, now=6)


def test_a_request_that_can_never_fit_is_not_to_be_retried():
    with pytest.raises(RefusalError) as refused:
        RateLimits(Emulate(tokens_per_minute=600)).take(601, now=0)
    assert refused.value.headers == {"x-should-retry": "false"}
