"""`[endpoints.NAME]`: the URL and the model of an API or an inference server."""

from datetime import UTC, datetime
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    Field,
    JsonValue,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    field_validator,
    model_validator,
)

from models.economics.prices.price import Price
from models.economics.prices.price_list import listed_price
from models.frozen import Frozen
from router.settings.emulate import Emulate
from router.settings.field_types import ConfigPath, EnvName, HeaderName

LEAST_USD_PER_MILLION = 0.001
ANTHROPIC_URL = "https://api.anthropic.com/v1"
Api = Literal["chat", "completions", "responses", "messages"]
OPENAI_PROTOCOLS = ("chat", "completions", "responses")
Capability = Literal["tools", "json_schema", "images", "audio", "files", "n", "completions", "responses"]


def _one_line(value: SecretStr) -> SecretStr:
    if not value.get_secret_value().isprintable():
        raise ValueError("a header's value must be one line of printable text")
    return value


def _http_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or " " in url:
        raise ValueError("write a whole address, such as http://127.0.0.1:8000/v1")
    return url


def _names_anthropic(provider: object) -> bool:
    return isinstance(provider, str) and provider.strip().lower() == "anthropic"


class Endpoint(Frozen):
    model: str = Field(min_length=1)
    """The model name that this endpoint is sent."""
    base_url: str | None = None
    """The endpoint's URL, up to and including `/v1`. Leave it out for an emulated endpoint, or for
    Anthropic's own API."""
    protocols: Annotated[tuple[Api, ...], Field(min_length=1)] | None = None
    """Every protocol that this endpoint speaks. The default is chat, and also Messages if the provider is
    Anthropic. A copy of a request in any other protocol is translated. It goes into chat, or into Messages if
    the endpoint speaks only that. Completions are never translated."""
    api_key_env: EnvName | None = None
    """The environment variable, or the line of `.env`, that holds the key. For Anthropic's own API, the
    default is `ANTHROPIC_API_KEY`."""
    api_key_header: HeaderName = "authorization"
    """The header that carries the key. `authorization` gets `Bearer` before it, and any other gets the key
    alone. Azure uses `api-key`."""
    forward_client_key: bool = False
    """Send each client's own key when this endpoint serves it as the baseline. Candidates never get a
    client's key."""
    price: Price | None = None
    """What this managed endpoint charges you."""
    provider: str | None = None
    """The provider whose list price applies, if `price` is not given. The model's name must match the list
    exactly, apart from a build date or a Bedrock region and version. A price older than 90 days gets a
    warning."""
    discount: float = Field(default=0, ge=0, lt=1)
    """The share taken off the provider's list price."""
    batch: bool = False
    """Use the provider's batch price."""
    deployment: str | None = None
    """The deployment that a self-hosted endpoint runs."""
    emulate: Emulate | None = None
    """Let the emulator play this endpoint."""
    headers: dict[HeaderName, Annotated[SecretStr, AfterValidator(_one_line)]] = {}
    """Headers added to every call. Their values are treated as secrets."""
    query: dict[str, SecretStr] = {}
    """Query parameters added to every call, such as Azure's `api-version`. Treated as secrets."""
    body: dict[str, JsonValue] = {}
    """Fields to set in every request body. They replace the client's values."""
    drop: tuple[str, ...] = ()
    """Fields removed from every request body. Copies say `store: false`, so list `store` for a server that
    refuses that field, as the providers `google`, `mistral` and `cerebras` are known to."""
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    """The name that this endpoint wants for a chat's output limit. By default the client's is kept."""
    stream_usage: bool = True
    """Ask for token counts in streams, and remove that event if the client did not ask for it. OpenAI then
    adds `"usage": null` to the other events. Switch this off to avoid that, or for a server that refuses
    `stream_options`."""
    connect_timeout_s: PositiveFloat = 5
    """The longest wait for a connection."""
    first_token_timeout_s: PositiveFloat | None = None
    """The longest wait for the first token of a stream."""
    timeout_s: PositiveFloat = 600
    """The longest time for one whole call. Keep-alive comments do not extend it."""
    retries: int = Field(default=0, ge=0, le=10)
    """How many more times to try after a connection error, a timeout, 408, 409, 429 or 5xx, honouring a
    `Retry-After` of up to 60 seconds. Each try is recorded with its cost, and latency counts from the first.
    Nothing is retried once a byte has reached the client, so a stream is held back until its first token. A
    request that uses stored state or hosted tools may already have been acted on, so it is retried only if no
    connection was made, or after a 429, 503 or 529."""
    reuse_connections: bool = True
    """Keep connections open between calls. One that fails within a quarter of a second is taken to be stale,
    and is replaced once without a record."""
    ca_file: ConfigPath | None = None
    """A PEM file of private certificate authorities to trust."""
    proxy: SecretStr | None = None
    """An HTTP proxy's address. By default `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` apply."""
    max_context_tokens: PositiveInt | None = None
    """The most prompt and output tokens that one request may have here."""
    lacks: tuple[Capability, ...] = ()
    """What this endpoint cannot do. A routing policy leaves requests that need it with the baseline."""

    @property
    def priced(self) -> bool:
        return self.price is not None or self.provider is not None

    @property
    def is_anthropic(self) -> bool:
        return _names_anthropic(self.provider)

    @property
    def spoken_protocols(self) -> tuple[Api, ...]:
        return self.protocols or (("chat", "messages") if self.is_anthropic else ("chat",))

    def serves(self, api: Api) -> bool:
        """Whether a request can be passed to it as it is. Unless `protocols` says otherwise, any endpoint
        is assumed to have OpenAI's routes."""
        return api in self.spoken_protocols or (self.protocols is None and api in OPENAI_PROTOCOLS)

    def resolved_price(self) -> Price | None:
        """Return the configured price, or else the provider's list price. The look-up is slow, so keep the
        result."""
        today = datetime.now(UTC).date()
        if self.price is not None or self.provider is None:
            return self.price and self.price.as_of(today)
        return listed_price(self.provider, self.model, today, discount=self.discount, batch=self.batch)

    @model_validator(mode="before")
    @classmethod
    def _anthropics_own_api(cls, given: object) -> object:
        if not isinstance(given, dict) or not _names_anthropic(given.get("provider")):
            return given
        url = given.get("base_url")
        if url is None and given.get("emulate") is None:
            key = {} if given.get("forward_client_key") else {"api_key_env": "ANTHROPIC_API_KEY"}
            return key | given | {"base_url": ANTHROPIC_URL}
        # Anthropic's SDKs take the address without /v1, so that is how people know it.
        if isinstance(url, str) and urlsplit(url.strip())[2:] in (("", "", ""), ("/", "", "")):
            return given | {"base_url": f"{url.strip().rstrip('/')}/v1"}
        return given

    @field_validator("base_url")
    @classmethod
    def _plain_address(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(_http_address(url.strip()))
        if "@" in parts.netloc:
            raise ValueError("take the user name and password out of the address, and use api_key_env")
        if parts.query or parts.fragment:
            raise ValueError('move what follows "?" to `query`, as in query = { api-version = "..." }')
        if parts.path.rstrip("/").endswith(("/completions", "/responses", "/messages")):
            raise ValueError("end the address before /chat/completions or /messages, usually at /v1")
        return parts.geturl().rstrip("/")

    @field_validator("price")
    @classmethod
    def _per_million(cls, price: Price | None) -> Price | None:
        if price and 0 < max(price.input, price.output) < LEAST_USD_PER_MILLION:
            raise ValueError("this looks like a price per token, or per thousand. Write USD per million")
        return price

    @field_validator("proxy")
    @classmethod
    def _proxy_address(cls, proxy: SecretStr | None) -> SecretStr | None:
        if proxy is not None:
            _http_address(proxy.get_secret_value())
        return proxy

    @model_validator(mode="after")
    def _can_be_called(self) -> Self:
        if self.base_url is None and self.emulate is None:
            raise ValueError("give it a base_url, or an emulate table")
        if (self.discount or self.batch) and (self.provider is None or self.price is not None):
            raise ValueError(
                "`discount` and `batch` go with `provider` alone. In `price`, write what you pay"
            )
        if fixed := {"stream", "model"} & {*self.body, *self.drop}:
            raise ValueError(f"`body` and `drop` may not change {min(fixed)!r}. Take it out")
        return self
