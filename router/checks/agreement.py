"""Checks that compare an answer with the baseline's.

Every arm, the baseline too, is compared with one further answer from the baseline. The baseline therefore
scores as often as it agrees with itself, which is what a candidate has to match.
"""

from collections.abc import Callable
from typing import Any

from router.checks.check_input import CheckFinding, CheckInput, found, quoted
from router.checks.choice import options_of, picked_choice
from router.checks.number import last_number
from router.checks.structured import parse_json, same_json
from router.checks.text import bare
from router.protocols.reply import Reply
from router.settings.checks import SameAnswer, SameToolCall

NO_REFERENCE = CheckFinding("unavailable", "the baseline gave no second answer to compare with")


def _value(text: str) -> Any:
    try:
        return parse_json(text)
    except ValueError:
        return bare(text)


def same_answer(check: SameAnswer, case: CheckInput) -> CheckFinding:
    if case.reference is None or case.reference.error:
        return NO_REFERENCE
    readers: dict[str, Callable[[str], Any]] = {
        "text": _value,
        "final_number": last_number,
        "multiple_choice": lambda text: picked_choice(text, options_of(case)),
    }
    read = readers[check.compare]
    if not case.reference.answer.strip() or (wanted := read(case.reference.answer)) is None:
        return CheckFinding("lacking", f"the baseline's answer has no {check.compare.replace('_', ' ')}")
    given = read(case.reply.answer)
    reason = f"differs from the baseline: {quoted(str(given))}, not {quoted(str(wanted))}"
    return found(same_json(given, wanted), reason, content=True)


def _names(reply: Reply) -> list[str]:
    return sorted(call.name for call in reply.tool_calls)


def same_tool_call(check: SameToolCall, case: CheckInput) -> CheckFinding:
    if not case.request.tools:
        return CheckFinding("irrelevant", "the request offers no tools")
    if case.reference is None or case.reference.error:
        return NO_REFERENCE
    given, wanted = _names(case.reply), _names(case.reference)
    if given != wanted:
        mine, theirs = (quoted(", ".join(names)) if names else "no tool" for names in (given, wanted))
        return CheckFinding("rejected", f"other tools than the baseline: {mine}, not {theirs}", content=True)
    unmatched = [[call.name, _value(call.arguments or "{}")] for call in case.reference.tool_calls]
    for call in case.reply.tool_calls if check.arguments else ():
        made = [call.name, _value(call.arguments or "{}")]
        twin = next((index for index, other in enumerate(unmatched) if same_json(made, other)), None)
        if twin is None:
            reason = f"other arguments than the baseline: {call.name} with {quoted(call.arguments)}"
            return CheckFinding("rejected", reason, content=True)
        del unmatched[twin]
    # If neither calls a tool, the content of their answers has not been checked.
    return CheckFinding("passed", content=bool(wanted))
