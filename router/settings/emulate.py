"""`[endpoints.NAME.emulate]`: an endpoint that the emulator plays."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from models.frozen import Frozen
from router.settings.field_types import ConfigPath

Share = Annotated[float, Field(ge=0, le=1)]
TokenCount = Annotated[int, Field(ge=1, le=20_000_000)]


class Emulate(Frozen):
    """An emulated endpoint. With a `deployment`, the serving model sets its speed. Without one, it acts as
    a managed API."""

    answers: ConfigPath | None = None
    """A CSV or JSONL file of recorded answers. A prompt that is not in the file is refused."""
    prompt_column: str = "prompt"
    """The column of `answers` that holds the request's last user message."""
    answer_column: str = "answer"
    """The column of `answers` that holds the reply."""
    answers_from: str | None = None
    """Another endpoint, which writes the answers. It is really called, and may charge for it."""
    accuracy: Share = 0.9
    """The share of the demo's tasks that are answered correctly, if there is no other source of answers."""
    accuracy_by_tag: dict[str, Share] = Field(default_factory=dict)
    """The accuracy for one kind of demo task: `invoice`, `lookup` or `logs`."""
    output_tokens: TokenCount | None = None
    """The length of the filler text that answers any other prompt. The default is the request's limit, or
    else 64."""
    ttft_ms: NonNegativeFloat = 400
    """A managed API's median time to the first token."""
    tpot_ms: NonNegativeFloat = 15
    """A managed API's median time per output token."""
    jitter: float = Field(default=0.2, ge=0, le=3)
    """How much a managed API's times vary between requests, as the sigma of a lognormal factor."""
    error_rate: Share = 0
    """The share of requests that fail with status 500."""
    requests_per_minute: float | None = Field(default=None, ge=1)
    """A rate limit. Requests past it get status 429."""
    tokens_per_minute: float | None = Field(default=None, ge=1)
    """A rate limit on prompt tokens plus the request's output limit."""
    context_tokens: TokenCount | None = None
    """The most prompt and answer tokens in one request. The default is what the KV cache holds, or 128,000
    for a managed API."""
    restart_s: NonNegativeFloat = 5
    """How long a stopped worker takes to serve again once it is restarted."""
    chunk_ms: NonNegativeFloat = 5
    """Tokens due within this time share a chunk, which saves CPU. The first and last are never held back."""
    speed: PositiveFloat = 1
    """How many times faster than real time the endpoint runs. Latencies are meaningful only at 1."""
    seed: int = 0
    """The random seed for errors and jitter."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.answers and self.answers_from:
            raise ValueError("`answers` and `answers_from` are both set. Keep one.")
        return self
