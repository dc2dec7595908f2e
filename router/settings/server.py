"""`[server]`: the router's address and limits."""

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from models.frozen import Frozen
from router.settings.field_types import EnvName, HeaderName


class Server(Frozen):
    host: str = Field(default="127.0.0.1", min_length=1)
    """The address to listen on. An address other than loopback needs `client_keys_env`."""
    port: int = Field(default=8400, ge=0, le=65535)
    """The port to listen on; 0 picks a free one."""
    workers: int = Field(default=1, ge=1, le=256)
    """The number of serving processes. One core relays a few hundred streams."""
    routers: PositiveInt = 1
    """How many routers share this config behind a load balancer. Each process takes its share of limits."""
    client_keys_env: EnvName | None = None
    """The environment variable that holds the keys which clients must present, separated by commas."""
    default_endpoint: str | None = None
    """The endpoint that serves requests which match no experiment. The default is the first baseline whose
    vendor's own protocol the client speaks."""
    conversation_header: HeaderName = "x-breakeven-conversation"
    """The header that identifies a request's conversation. A request without it is identified by its
    opening messages."""
    tags_header: HeaderName = "x-breakeven-tags"
    """The header whose comma-separated values tag a request."""
    max_body_mib: PositiveFloat = 32
    """The largest request that is metered. Files and other routes that only pass through have no limit."""
    body_memory_mib: PositiveFloat = 256
    """The most that request bodies may add up to, over all workers. Past it, large requests get a 503 and
    small ones are still served."""
    body_timeout_s: PositiveFloat = 60
    """The longest time for a request's body to arrive. A body that only passes through may pause
    this long."""
    max_reply_mib: PositiveFloat = 64
    """The most of one endpoint's reply that is held in memory."""
    shadow_reply_mib: PositiveFloat = 4
    """The most of a shadow call's reply that is held in memory. For a stream, only the text counts."""
    shadow_memory_mib: PositiveFloat = 64
    """The most request text that one process holds for unfinished shadow work. More is shed."""
    drain_s: NonNegativeFloat = 30
    """How long SIGTERM waits for open requests, and then again for shadow work."""
