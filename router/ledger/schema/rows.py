"""Format 1 of the ledger: the rows that writers append. Rows never change, so a later fact is a new row.

Times are seconds since the Unix epoch here, and TIMESTAMP in UTC in the views. None means unknown, never
zero.

To add a column, append a field with a default to its row. Rows written without it then read as that default,
so the format's number stays. CheckResult's fields cannot change, since segments list only whole columns.
"""

from typing import Literal

from msgspec import Struct

Origin = Literal["live", "observed", "replay", "sweep", "drill"]
Role = Literal["served", "shadow", "judge"]
Outcome = Literal["ok", "error", "timeout", "truncated", "cancelled", "shed"]
UsageSource = Literal["reported", "estimated", "missing"]
Excuse = Literal["breaker", "backlog", "budget", "misconfigured", "switched_off", "hung_up", "shutdown"]


class Row(Struct, kw_only=True, omit_defaults=True, tag_field="table", gc=False):
    """One line of a journal. `table` names the view that shows it."""


class RunRow(Row, kw_only=True, tag="runs"):
    """One row each time a process starts writing or reloads its config."""

    run_id: str
    started_at: float
    command: str
    """The command that wrote the rows, such as serve or replay."""
    version: str
    settings_hash: str
    """A fingerprint of the settings, which changes when they do."""
    settings_json: str
    """The settings in force, without secrets."""


class TaskRow(Row, kw_only=True, tag="tasks"):
    """One client request, written when the client has its reply."""

    task_id: str
    run_id: str
    started_at: float
    origin: Origin
    """How the task arrived: through the router (live), from a gateway's log (observed), or from a command."""
    cluster_id: str
    """Groups tasks that are not independent, such as the turns of one conversation."""
    experiment: str | None = None
    """The experiment that the request matched, or null if it matched none."""
    api: str = "chat"
    """The protocol: chat, completions, responses, messages, or other for a route that is not metered."""
    requested_model: str | None = None
    streamed: bool = False
    tags: list[str] = []
    paired: bool = False
    """Whether the task was drawn, before routing, to be answered by the baseline and every candidate."""
    pair_probability: float = 0.0
    """The chance that the task had of being drawn."""
    unmirrorable: str | None = None
    """Why only the baseline can answer this request, such as stored provider state or a hosted tool."""
    policy: str | None = None
    served_by: str | None = None
    """The endpoint whose reply the client got."""
    route_reason: str | None = None
    """Why the policy chose that endpoint."""
    canary_arm: str | None = None
    """The endpoint that the canary policy assigned, even if the request then fell back to the baseline."""
    http_status: int | None = None
    client_retry: int | None = None
    """The client's own retry count, if its SDK sends one."""
    loop_lag_ms: float | None = None
    """How far the router's event loop was running behind. A high value inflates the measured latencies."""
    source_id: str | None = None
    """The id of the workload row or log record behind a replayed or observed task, used to detect repeats."""
    drawn_singly: bool = False
    """Whether the task had a draw of its own for the paired sample, rather than its conversation's."""
    needs: str = ""
    """What the request asks of an endpoint, such as images or tools, joined by commas."""


class AttemptRow(Row, kw_only=True, tag="attempts"):
    """One call to an endpoint, or one that was shed before it was made."""

    attempt_id: str
    task_id: str
    endpoint: str
    role: Role
    """Why the call was made: to answer the client (served), as a copy (shadow), or for grading (judge)."""
    started_at: float
    outcome: Outcome
    experiment: str | None = None
    retry: int = 0
    """The number of this retry, or 0 for the first try."""
    final: bool = True
    """False if a retry on the same endpoint followed."""
    in_pair: bool = False
    """Whether this is the endpoint's answer in the paired sample. It is set on every try; the final one is
    graded."""
    excuse: Excuse | None = None
    """Why this attempt says nothing about the endpoint's quality. It then counts as ungraded, not as
    rejected."""
    error: str | None = None
    http_status: int | None = None
    finish_reason: str | None = None
    input_tokens: int | None = None
    """All input tokens, including those read from or written to the cache."""
    cached_input_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None
    """All output tokens, including reasoning."""
    reasoning_tokens: int | None = None
    usage_source: UsageSource = "missing"
    """Whether the token counts were reported by the endpoint, estimated from the text, or are missing."""
    usage_adjusted: bool = False
    """Whether the reported counts contradicted each other and were reconciled."""
    usage_json: str | None = None
    service_tier: str | None = None
    cost_usd: float | None = None
    """The cost at the endpoint's price. Null for a self-hosted endpoint, which is costed by its fleet."""
    ttft_ms: float | None = None
    """Time to the first token of any kind."""
    first_answer_ms: float | None = None
    """Time to the first token that is not reasoning."""
    tpot_ms: float | None = None
    """Mean time per output token after the first."""
    latency_ms: float | None = None
    emulated: bool = False
    """Whether Breakeven's emulator answered, and not a real model."""
    recorded: bool = False
    """Whether it was taken from a log or an observation, with its original timing. Breakeven made no call."""
    cache_write_1h_tokens: int | None = None
    """The part of cache_write_tokens that is kept for an hour."""
    audio_input_tokens: int | None = None
    """Audio input that was not read from the cache."""
    cached_audio_tokens: int | None = None
    audio_output_tokens: int | None = None
    image_output_tokens: int | None = None
    citation_tokens: int | None = None
    web_searches: int | None = None
    file_searches: int | None = None
    hosted_tool_calls: int | None = None
    """Calls of a code interpreter or an image generator that the provider ran."""
    billing_tier: str | None = None
    """The tier whose rates apply, such as standard, flex, priority, batch or fast. It is `mixed` if several
    models worked on the call."""
    region: str | None = None
    """The region that the reply says its inference was pinned to."""
    other_model: str | None = None
    """The model that was asked for, if it is not the one in the endpoint's config."""
    cost_low_usd: float | None = None
    """The least that the call can have cost, if cost_usd is null because the price lacks a rate."""
    cost_high_usd: float | None = None
    """The most that such a call can have cost."""
    throttled: bool | None = None
    """Whether the call failed on the endpoint's rate limit, quota or overload, and not on its model."""


class CheckResult(Struct, kw_only=True, omit_defaults=True, gc=False):
    """The result of one check on one answer."""

    check: str
    kind: str
    passed: bool | None
    """Null if the check could not be made."""
    reason: str = ""
    content: bool = False
    """Whether the check looked at what the answer says, and not only at its form."""


class GradingRow(Row, kw_only=True, tag="gradings"):
    """The results of all checks on one attempt, in one row so that none is half written. The latest
    counts."""

    attempt_id: str
    task_id: str
    endpoint: str
    graded_at: float
    checks_hash: str
    """A fingerprint of the checks that were applied."""
    accepted: bool | None
    """Whether every check passed, or null if the answer could not be graded."""
    results: list[CheckResult] = []
    check_hashes: list[str] = []
    """A fingerprint of the check behind each result, so that `breakeven grade` reruns only what changed."""


class TextRow(Row, kw_only=True, tag="texts"):
    """The text of a sampled task's request (attempt_id is null) or of one attempt's answer."""

    task_id: str
    written_at: float
    attempt_id: str | None = None
    request_json: str | None = None
    expected_json: str | None = None
    answer: str | None = None
    tool_calls_json: str | None = None
    refusal: str | None = None


class FeedbackRow(Row, kw_only=True, tag="feedback"):
    """Whether the application accepted the reply that it was served. The latest row counts."""

    task_id: str
    written_at: float
    accepted: bool
    reason: str | None = None


class LabelRow(Row, kw_only=True, tag="labels"):
    """Whether a person accepted one endpoint's answer to a paired task. The latest row counts."""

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
