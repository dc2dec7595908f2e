"""Format 1 of the ledger: the rows that writers append. Rows never change; a late fact is a new row.

Times are seconds since the Unix epoch here, and TIMESTAMP in UTC in the views. None is unknown, never zero.
"""

from typing import Literal

from msgspec import Struct

Origin = Literal["live", "observed", "replay", "sweep", "drill"]
Role = Literal["served", "shadow", "judge"]
Outcome = Literal["ok", "error", "timeout", "truncated", "cancelled", "shed"]
UsageSource = Literal["reported", "estimated", "missing"]
Excuse = Literal["breaker", "backlog", "budget", "misconfigured", "switched_off", "hung_up", "shutdown"]


class Row(Struct, kw_only=True, omit_defaults=True, tag_field="table", gc=False):
    """A journal line. `table` names the view that shows it."""


class RunRow(Row, kw_only=True, tag="runs"):
    """A process began writing, or reloaded its config."""

    run_id: str
    started_at: float
    command: str
    version: str
    settings_hash: str
    settings_json: str
    """The settings in force, without secrets."""


class TaskRow(Row, kw_only=True, tag="tasks"):
    """One client request, written when the client has its reply."""

    task_id: str
    run_id: str
    started_at: float
    origin: Origin
    cluster_id: str
    experiment: str | None = None
    """Null where no experiment matched."""
    api: str = "chat"
    """chat, completions, responses, or other for a route that is only passed through."""
    requested_model: str | None = None
    streamed: bool = False
    tags: list[str] = []
    paired: bool = False
    """Drawn, before routing, to go to every arm."""
    pair_probability: float = 0.0
    unmirrorable: str | None = None
    """Why this request can only go to the baseline: provider state or a hosted tool."""
    policy: str | None = None
    served_by: str | None = None
    """The endpoint whose reply the client got."""
    route_reason: str | None = None
    canary_arm: str | None = None
    """The endpoint that a canary's draw assigned, even if the baseline then had to step in."""
    http_status: int | None = None
    client_retry: int | None = None
    """The caller's own retry count, where its SDK sends one."""
    loop_lag_ms: float | None = None
    source_id: str | None = None
    """Names the workload row or log record behind a replayed or observed task, so that a repeat is known."""


class AttemptRow(Row, kw_only=True, tag="attempts"):
    """One call to an endpoint, or one that was shed before it was made."""

    attempt_id: str
    task_id: str
    endpoint: str
    role: Role
    started_at: float
    outcome: Outcome
    experiment: str | None = None
    retry: int = 0
    """0 for the first try."""
    final: bool = True
    """False where a retry on the same endpoint followed."""
    in_pair: bool = False
    """This endpoint's answer in the paired sample. Set on each of its tries; the final one is graded."""
    excuse: Excuse | None = None
    """Why this attempt says nothing of the endpoint's quality. It is then ungraded, not rejected."""
    error: str | None = None
    http_status: int | None = None
    finish_reason: str | None = None
    input_tokens: int | None = None
    """All of them, cached and cache-write included."""
    cached_input_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None
    """Reasoning included."""
    reasoning_tokens: int | None = None
    usage_source: UsageSource = "missing"
    usage_adjusted: bool = False
    """The reported counts contradicted each other and were reconciled."""
    usage_json: str | None = None
    service_tier: str | None = None
    cost_usd: float | None = None
    """Metered at the endpoint's price. Null for a self-hosted endpoint, whose cost is its fleet."""
    ttft_ms: float | None = None
    first_answer_ms: float | None = None
    """Time to the first token that is not reasoning."""
    tpot_ms: float | None = None
    latency_ms: float | None = None
    emulated: bool = False
    recorded: bool = False
    """Taken from a log or an observation, with its original timing. Breakeven made no call."""


class CheckResult(Struct, kw_only=True, omit_defaults=True, gc=False):
    check: str
    kind: str
    passed: bool | None
    """Null where the check could not be made."""
    reason: str = ""
    content: bool = False
    """The check looked at what the answer says, not only at its form."""


class GradingRow(Row, kw_only=True, tag="gradings"):
    """Every check's result on one attempt, in one row so that none is half written. The latest wins."""

    attempt_id: str
    task_id: str
    endpoint: str
    graded_at: float
    checks_hash: str
    accepted: bool | None
    results: list[CheckResult] = []


class TextRow(Row, kw_only=True, tag="texts"):
    """A sampled task's request (no attempt_id) or one attempt's answer."""

    task_id: str
    written_at: float
    attempt_id: str | None = None
    request_json: str | None = None
    expected_json: str | None = None
    answer: str | None = None
    tool_calls_json: str | None = None
    refusal: str | None = None


class FeedbackRow(Row, kw_only=True, tag="feedback"):
    """The application's own view of the reply that it was served. The latest wins."""

    task_id: str
    written_at: float
    accepted: bool
    reason: str | None = None


class LabelRow(Row, kw_only=True, tag="labels"):
    """A person's view of one endpoint's answer to a paired task. The latest wins."""

    task_id: str
    endpoint: str
    written_at: float
    accepted: bool
    labeller: str | None = None


class MeasurementRow(Row, kw_only=True, tag="measurements"):
    """The result of a sweep or a drill."""

    measurement_id: str
    written_at: float
    kind: Literal["sweep", "drill"]
    endpoint: str
    result_json: str
    experiment: str | None = None
    deployment: str | None = None
    emulated: bool = False


AnyRow = RunRow | TaskRow | AttemptRow | GradingRow | TextRow | FeedbackRow | LabelRow | MeasurementRow
