import pytest
from pydantic import TypeAdapter

from router.checks.check_input import CheckInput
from router.checks.selection import Selection
from router.checks.worker import RULES
from router.protocols.reply import Reply, ToolCall
from router.protocols.request import Request
from router.settings.checks import Check

SCHEMA = {"type": "object", "required": ["city"]}
BODY = {
    "messages": [{"role": "user", "content": "How many, in millions?\nA. Rome\nB. Paris"}],
    "tools": [{"type": "function", "function": {"name": "sun", "parameters": SCHEMA}}],
    "tool_choice": "required",
    "response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA}},
}
REQUIRED_KEYS = {"regex": {"pattern": "Paris"}, "json_field": {"field": "city"}}
REPLIES = [
    Reply("Paris"),
    Reply("2,000,000", finish_reason="stop"),
    Reply("{}"),
    Reply(tool_calls=(ToolCall("sun", "{}"),)),
    Reply(refusal="No.", finish_reason="content_filter"),
    Reply("Paris", error="cut off"),
]


@pytest.mark.parametrize("kind", RULES)
def test_a_check_finds_the_same_in_what_it_is_sent_as_in_the_whole_task(kind):
    check = TypeAdapter(Check).validate_python({"kind": kind, **REQUIRED_KEYS.get(kind, {})})
    for reply in REPLIES:
        for expected, reference in zip(("B", 2, None), (REPLIES[0], REPLIES[3], REPLIES[5]), strict=True):
            case = CheckInput(
                request=Request("chat", BODY), reply=reply, expected=expected, reference=reference
            )
            assert RULES[kind](check, Selection({kind: check}, ()).for_rules(case)) == RULES[kind](
                check, case
            )
