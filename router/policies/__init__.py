"""Who serves the client. Each policy is a file here."""

from router.policies.canary import Canary
from router.policies.cheapest import Cheapest
from router.policies.overflow import Overflow
from router.policies.policy import Policy, Route
from router.policies.shadow import Shadow

__all__ = ["POLICIES", "Policy", "Route"]

POLICIES: dict[str, type[Policy]] = {
    "shadow": Shadow,
    "canary": Canary,
    "overflow": Overflow,
    "cheapest": Cheapest,
}
"""Made in each process, and again at every reload, so that a reload forgets what was read."""
