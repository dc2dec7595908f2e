"""Check that an answer's tool calls are ones that the application could run."""

from router.checks.check_input import CheckFinding, CheckInput, found, quoted
from router.checks.structured import parse_json, schema_fault
from router.protocols.documents import Document
from router.protocols.reply import ToolCall
from router.settings.checks import ValidToolCall


def _call_fault(call: ToolCall, offered: dict[str, Document]) -> str | None:
    if call.name not in offered:
        return f"called a tool that was not offered: {quoted(call.name)}"
    if not offered[call.name]:  # a custom tool takes free text
        return None
    try:
        arguments = parse_json(call.arguments or "{}")
    except ValueError as error:
        return f"gave arguments that are not JSON: {call.name}: {error}"
    fault = schema_fault({"type": "object"} | offered[call.name], arguments)
    return fault and f"gave arguments that break the tool's schema: {call.name}: {fault}"


def _choice_fault(check: ValidToolCall, case: CheckInput) -> str | None:
    calls, asked = case.reply.tool_calls, case.request.conversation
    choice, forced = asked.tool_choice, asked.forced_tool
    if choice == "none":
        return "called a tool although tool_choice is none" if calls else None
    if not calls and (check.required or forced or choice == "required"):
        return "called no tool although one is required"
    if forced and any(call.name != forced for call in calls):
        return f"called another tool than tool_choice names: {quoted(forced)}"
    if len(calls) > 1 and asked.parallel_calls is False:
        return "made several calls although parallel_tool_calls is false"
    return None


def valid_tool_call(check: ValidToolCall, case: CheckInput) -> CheckFinding:
    offered = {tool.name: tool.parameters for tool in case.request.tools}
    if not offered and not case.reply.tool_calls:
        return CheckFinding("irrelevant", "the request offers no tools")
    faults = (_call_fault(call, offered) for call in case.reply.tool_calls)
    fault = _choice_fault(check, case) or next(filter(None, faults), None)
    return found(fault is None, fault or "")
