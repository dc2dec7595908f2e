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
    """The endpoint that serves a request which matches no experiment, if no baseline or its provider has the
    model. The default is a baseline of the same model family, or else the first whose vendor's own protocol
    the client speaks. Anthropic's clients get a 404 if no baseline speaks Messages. Other clients go to
    OpenAI, Azure or a baseline without a `provider` first, and to Anthropic last."""
    conversation_header: HeaderName = "x-breakeven-conversation"
    """The header that identifies a request's conversation. A request without it is identified by the header
    `x-claude-code-session-id`, `session-id` or `session_id`, then by the session in `metadata.user_id`, and
    then by its messages up to the first user turn."""
    tags_header: HeaderName = "x-breakeven-tags"
    """The header whose comma-separated values tag a request."""
    max_body_mib: PositiveFloat = 32
    """The largest request that is metered. A larger one is relayed and counted, but not copied, and past 512
    MiB it gets a 413. It waits in an unnamed temporary file if its model decides the endpoint. Uploads of
    files have no limit."""
    body_memory_mib: PositiveFloat = 256
    """The most that request bodies may add up to, over all workers. Past it, a body over 128 KiB gets a 503
    with `Retry-After`. Bodies over 1 MiB count until their request ends, and may fill three quarters of the
    total. A parsed request takes about three times its body's size in memory."""
    body_timeout_s: PositiveFloat = 60
    """The longest time for a request's body to arrive, after which it gets a 408. A body that only passes
    through may pause this long."""
    max_reply_mib: PositiveFloat = 64
    """The most of one endpoint's reply that is held in memory. A larger reply fails, but a stream is relayed
    and not held."""
    shadow_reply_mib: PositiveFloat = 4
    """The most of a copy's reply that is held in memory. A larger reply fails. For a stream, only the text
    counts."""
    shadow_memory_mib: PositiveFloat = 64
    """The most request text that one process holds for unfinished copies. Further copies are skipped."""
    drain_s: NonNegativeFloat = 30
    """How long SIGTERM waits for open requests, and then again for copies and checks. What is left is cut off
    and recorded. A second signal skips the wait."""
