"""An endpoint that is being probed, and what the probes have learnt about it so far."""

from dataclasses import dataclass, field

from router.checks.sdk import SdkEndpoint, SdkResult
from router.protocols.documents import Document, as_count, as_dict, as_text
from router.settings.endpoint import Endpoint
from router.settings.settings import Settings
from router.setup.probe.flags import Fault, flag_advice, is_engine

SHORT_TOKENS = 48
REASONING_TOKENS = 2048


@dataclass
class ProbedEndpoint:
    settings: Settings
    name: str
    timeout_s: float
    card: Document = field(default_factory=dict)
    """The model's entry in `/v1/models`."""
    reasons: bool = False
    """Whether the model reasons before it answers, so that a short limit leaves no answer."""
    limit_field: str = "max_completion_tokens"

    def __post_init__(self) -> None:
        self.sdk = SdkEndpoint(self.settings, self.name)

    @property
    def endpoint(self) -> Endpoint:
        return self.settings.endpoints[self.name]

    @property
    def place(self) -> str:
        return f"endpoints.{self.name}"

    @property
    def engine(self) -> str | None:
        return as_text(self.card.get("owned_by")) or None

    @property
    def context_tokens(self) -> int | None:
        listed = self.card.get("max_model_len") or as_dict(self.card.get("meta")).get("n_ctx")
        return as_count(listed or self.card.get("context_length") or self.card.get("max_input_tokens"))

    @property
    def output_limit(self) -> int:
        return REASONING_TOKENS if self.reasons else SHORT_TOKENS

    def remedy(self, fault: Fault, otherwise: str = "", value: object = "") -> str | None:
        """Say how to fix a fault. Server flags are left out for a managed API, which users cannot change."""
        managed = self.endpoint.emulate or (self.endpoint.priced and not is_engine(self.engine))
        advice = "" if managed else flag_advice(fault, self.engine, value)
        return " ".join(filter(None, (advice, otherwise))) or None

    async def ask(self, prompt: str, **fields: object) -> SdkResult:
        return await self.send({"messages": [{"role": "user", "content": prompt}], **fields})

    async def send(self, body: Document, output_limit: int | None = None) -> SdkResult:
        return await self.sdk.chat(
            body | {self.limit_field: output_limit or self.output_limit}, self.timeout_s
        )
