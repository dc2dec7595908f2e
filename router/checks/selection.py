"""The checks that apply to a task, and what follows from them. It is worked out once for each set of tags."""

from collections.abc import Mapping

from router.checks.check_input import CheckInput
from router.protocols.reply import Reply
from router.protocols.request import Request
from router.settings.checks import AnyCheck, Finished, Judge, Program, Rule, SameAnswer, SameToolCall

BLIND_TO_SETTINGS = frozenset(
    ("contains", "exact", "regex", "refusal", "json_field", "final_number", "multiple_choice", "same_answer")
)
"""The kinds of built-in check that read neither the request's tools nor its other settings."""


class Selection:
    def __init__(self, checks: Mapping[str, AnyCheck], tags: tuple[str, ...]) -> None:
        self.checks = chosen = {name: check for name, check in checks.items() if check.covers(tags)}
        self.rules = [name for name, check in chosen.items() if isinstance(check, Rule)]
        self.programs = [name for name, check in chosen.items() if isinstance(check, Program)]
        self.judges = [name for name, check in chosen.items() if isinstance(check, Judge)]
        self.allows_length = any(isinstance(each, Finished) and each.allow_length for each in chosen.values())
        self.compares_answers = any(isinstance(check, SameAnswer) for check in chosen.values())
        self.compares_calls = any(isinstance(check, SameToolCall) for check in chosen.values())
        self._reads_question = any(_reads_question(chosen[name]) for name in self.rules)
        self._reads_settings = any(chosen[name].kind not in BLIND_TO_SETTINGS for name in self.rules)

    def for_rules(self, case: CheckInput) -> CheckInput:
        """Leave out the conversation, which can be megabytes, and whatever else no built-in check reads."""
        request = case.request
        return CheckInput(
            request=request.without_prompt() if self._reads_settings else Request(request.api, {}),
            reply=_without_usage(case.reply),
            expected=case.expected,
            tags=case.tags,
            reference=case.reference and _without_usage(case.reference),
            question=request.last_user_text if self._reads_question else None,
        )


def _reads_question(check: AnyCheck) -> bool:
    """The question lists the choices, and may say that a number is wanted in millions."""
    if check.kind == "final_number":
        return True
    return (check.compare if isinstance(check, SameAnswer) else check.kind) == "multiple_choice"


def _without_usage(reply: Reply) -> Reply:
    return Reply(reply.answer, reply.tool_calls, reply.refusal, reply.finish_reason, error=reply.error)
