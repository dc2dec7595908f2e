"""The common form that every workload format is read into."""

from dataclasses import dataclass
from typing import Any

from models.errors import InputError
from router.files.record import Record
from router.protocols.request import Request
from router.protocols.usage import estimate_tokens
from router.workloads.logged_call import LoggedCall


@dataclass(slots=True, kw_only=True)
class Entry:
    """One request or, in a usage table, all the requests of one period. None means unknown."""

    request: Request | None = None
    """The request itself, or None if the file holds only lengths."""
    awaits_answers: bool = False
    """Whether this is a later turn of a conversation whose earlier answers are missing from the file and
    from `request`."""
    expected: Any = None
    sample_answer: str | None = None
    """What some model or person replied. It tells how long an answer is, not whether one is right."""
    logged: LoggedCall | None = None
    tags: tuple[str, ...] = ()
    conversation: str | None = None
    reply_id: str | None = None
    """The id that the endpoint gave its reply, by which a call that is logged twice is known."""
    at_s: float | None = None
    """Unix time, or seconds from the start of a trace."""
    is_total: bool = False
    until_s: float | None = None
    requests: int = 1
    input_tokens: int | None = None
    """The count that the file gives."""
    estimated_input_tokens: int | None = None
    """An estimate from the text, where the format can make one more cheaply than `request` can."""
    cached_input_tokens: int | None = None
    output_tokens: int | None = None
    estimated: bool = False
    """Whether the file says that its counts are estimates."""
    prefix_blocks: tuple[int, ...] = ()
    """Hashes of the prompt's successive blocks. Equal hashes mean equal text."""
    block_tokens: int = 0
    """How many tokens each of `prefix_blocks` stands for."""
    failed: bool = False
    skipped: str | None = None
    """Why the row is left out, if it is not a request to a language model."""
    record: Record | None = None

    def error(self, problem_and_remedy: str) -> InputError:
        return self.record.error(problem_and_remedy) if self.record else InputError(problem_and_remedy)

    @property
    def input_length(self) -> int | None:
        """The file's count, or else an estimate from the text."""
        if self.input_tokens is None and self.request:
            return self.estimated_input_tokens or self.request.estimated_input_tokens
        return self.input_tokens

    @property
    def output_length(self) -> int | None:
        if self.output_tokens is None and self.sample_answer is not None:
            return estimate_tokens(self.sample_answer)
        return self.output_tokens


def logged_entry(call: LoggedCall) -> Entry:
    usage, reply = call.reply.usage, call.reply
    text = reply.answer + "".join(name + arguments for name, arguments in reply.tool_calls)
    return Entry(
        request=call.request,
        sample_answer=text if call.answer_known and not reply.error else None,
        logged=call,
        tags=call.tags,
        conversation=call.conversation,
        reply_id=call.call_id,
        at_s=call.started_at,
        input_tokens=usage.input_tokens if usage else None,
        cached_input_tokens=usage.cached_input_tokens if usage else None,
        output_tokens=usage.output_tokens if usage else None,
        estimated=bool(usage and usage.estimated),
        failed=reply.error is not None,
        skipped=call.skipped,
    )
