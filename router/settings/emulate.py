"""`[endpoints.NAME.emulate]`: an endpoint that the emulator plays."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from models.frozen import Frozen
from router.settings.field_types import ConfigPath

Share = Annotated[float, Field(ge=0, le=1)]
TokenCount = Annotated[int, Field(ge=1, le=20_000_000)]


class Emulate(Frozen):
    """An emulated endpoint. With a `deployment`, it runs the serving model's scheduler, so its latency rises
    with load. It uses the catalogue's fabric and ignores `fabric_evidence`. Without a `deployment`, it acts
    as a managed API that has no prompt cache and keeps its pace under any load. It serves chat, completions
    and Messages, with one choice for each request, as well as `/v1/messages/count_tokens`, `/v1/models`,
    `/health` and vLLM's `/metrics`. It counts a token for about four characters, and says so with the header
    `x-breakeven-usage: estimated`."""

    answers: ConfigPath | None = None
    """A CSV or JSONL file of recorded answers, which is held in memory. A prompt that is not in the file gets
    status 404."""
    prompt_column: str = "prompt"
    """The column of `answers` that holds the request's last user message."""
    answer_column: str = "answer"
    """The column of `answers` that holds the reply."""
    answers_from: str | None = None
    """Another endpoint, which writes each answer first and so adds its own latency. Its charges are in no
    ledger or budget, so `sweep` and `drill` refuse a priced one."""
    accuracy: Share = 0.9
    """The share of the demo's tasks that are answered correctly, if there is no other source of answers."""
    accuracy_by_tag: dict[str, Share] = Field(default_factory=dict)
    """The accuracy for one kind of demo task: `invoice`, `lookup` or `logs`."""
    output_tokens: TokenCount | None = None
    """The length of the filler text that answers any other prompt, whatever tools or schema it asks for. By
    default the filler runs to the request's output limit and finishes with `length`, or has 64 tokens if
    there is no limit."""
    ttft_ms: NonNegativeFloat = 400
    """A managed API's median time to the first token."""
    tpot_ms: NonNegativeFloat = 15
    """A managed API's median time per output token."""
    jitter: float = Field(default=0.2, ge=0, le=3)
    """How much a managed API's times vary between requests, as the sigma of a lognormal factor."""
    error_rate: Share = 0
    """The share of requests that fail with status 500."""
    requests_per_minute: float | None = Field(default=None, ge=1)
    """A rate limit. Requests past it get status 429, with `Retry-After` and `retry-after-ms`."""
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
