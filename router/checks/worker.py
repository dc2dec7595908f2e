"""The process that runs the built-in checks.

A regular expression or a schema can take exponential time while it holds the GIL, so no thread of the
router may run one. Each line of input is a batch of answers, each with its checks.
"""

import json
import os
import signal
import sys
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import msgspec
from pydantic import TypeAdapter

from router.checks import agreement, choice, number, structured, text, tools
from router.checks.check_input import CheckFinding, CheckInput
from router.processes.pipe import encode_line
from router.settings.checks import Rule

CPU_LIMIT_S = 2.0
_RULE: TypeAdapter[Rule] = TypeAdapter(Rule)
_Jobs = list[tuple[list[str], CheckInput]]

RULES: dict[str, Callable[[Any, CheckInput], CheckFinding]] = {
    "json_schema": structured.json_schema,
    "json_field": structured.json_field,
    "contains": text.contains,
    "exact": text.exact,
    "regex": text.regex,
    "refusal": text.refusal,
    "final_number": number.final_number,
    "multiple_choice": choice.multiple_choice,
    "valid_tool_call": tools.valid_tool_call,
    "same_tool_call": agreement.same_tool_call,
    "same_answer": agreement.same_answer,
}


class OutOfTime(BaseException):
    """A check ran out of time. It is not an Exception, so that no library catches it."""


def _interrupt(*_: object) -> None:
    raise OutOfTime


def _run(check: Rule, case: CheckInput) -> CheckFinding:
    try:
        # The limit is on processor time, so that a busy machine does not leave good answers ungraded.
        signal.setitimer(signal.ITIMER_PROF, CPU_LIMIT_S)
        try:
            return RULES[check.kind](check, case)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    except OutOfTime:
        return CheckFinding("unavailable", f"the check took over {CPU_LIMIT_S:g} s of processor time")
    except structured.UnusableSchemaError as error:
        return CheckFinding("unavailable", str(error))
    except Exception as error:
        return CheckFinding("unavailable", f"the check failed: {error!r:.200}")


@lru_cache(maxsize=4096)
def _rule(check_json: str) -> Rule:
    check = _RULE.validate_json(check_json)
    if check.kind in ("json_schema", "valid_tool_call"):
        structured.schema_fault({}, {})  # This imports jsonschema outside any check's time limit.
    return check


def _read_jobs(line: bytes) -> _Jobs:
    try:
        return msgspec.json.decode(line, type=_Jobs)
    except msgspec.DecodeError:  # Only the standard decoder takes half a surrogate pair.
        return msgspec.convert(json.loads(line), _Jobs)


def main() -> None:
    signal.signal(signal.SIGPROF, _interrupt)
    for line in sys.stdin.buffer:
        jobs = _read_jobs(line)
        findings = [[_run(_rule(check), case) for check in checks] for checks, case in jobs]
        sys.stdout.buffer.write(encode_line(findings))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    try:
        main()
    except (BrokenPipeError, ValueError):
        os._exit(1)  # the parent was killed half-way through a line
