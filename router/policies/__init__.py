"""Routing policies, which choose the endpoint that serves a client. Each has its own file."""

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
"""Each process builds its policies again at every reload, so that a reload discards old evidence."""
