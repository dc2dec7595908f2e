"""Azure OpenAI's addresses, in which a deployment stands for a model. They follow its official client's."""

import re
from urllib.parse import quote, unquote

_DEPLOYMENT = re.compile(r"/deployments/([^/]+)$")
DEPLOYMENT_ROUTES = frozenset(
    [
        "/completions",
        "/chat/completions",
        "/embeddings",
        "/audio/transcriptions",
        "/audio/translations",
        "/audio/speech",
        "/images/generations",
        "/images/edits",
    ]
)
"""The routes that lie below a deployment. The others, such as Responses and files, lie beside them."""


def deployment_in(base_url: str | None) -> str | None:
    found = _DEPLOYMENT.search(base_url or "")
    return found and unquote(found[1])


def address_of(base_url: str, route: str, deployment: str | None = None) -> str:
    """Return the address of a route, at another deployment if one is named and the base URL has its own."""
    root = _DEPLOYMENT.sub("", base_url)
    if root == base_url or route not in DEPLOYMENT_ROUTES:
        return root + route
    if deployment is None:
        return base_url + route
    # Dots are escaped too, so that no name can climb out of the path.
    name = quote(deployment, safe="") if deployment.strip(".") else "%2E" * len(deployment)
    return f"{root}/deployments/{name}{route}"
