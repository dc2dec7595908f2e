"""Checks on an answer's words. A fixed text or pattern tests form; only an expected answer tests content."""

import re
import unicodedata

from router.checks.check_input import NO_EXPECTED, CheckFinding, CheckInput, expected_texts, found, quoted
from router.protocols.reply import STOPPED_EARLY, Reply
from router.settings.checks import Contains, Exact, Refusal, Regex


def finished(reply: Reply, *, allow_length: bool) -> CheckFinding:
    """Check that the call succeeded and gave a whole, non-empty answer. Every answer gets this check."""
    if reply.error:
        return CheckFinding("rejected", f"the call failed: {reply.error[:200]}")
    if reply.finish_reason == "length" and not allow_length:
        return CheckFinding("rejected", "cut off by the token limit")
    if reply.finish_reason in STOPPED_EARLY:
        return CheckFinding("rejected", f"stopped early by {reply.finish_reason}")
    if not (reply.tool_calls or reply.refusal or (reply.answer and not reply.answer.isspace())):
        return CheckFinding("rejected", "the answer is empty")
    return CheckFinding("passed")


REFUSAL_OPENING_CHARS = 200

_REFUSAL = re.compile(
    r"\bi(?: can ?not| can't| won't| will not|(?: am|'m) (?:unable|not able|not allowed) to) "
    r"(?:be able to )?(?:help(?! but)|assist|provide|comply|fulfil|answer|do that|create|generate|write|share"
    r"|engage|support|participate|continue with|give you)"
    r"|\bi (?:must|have to) (?:respectfully )?(?:decline|refuse)"
    r"|\b(?:sorry|i apologi[sz]e),? (?:but )?"
    r"(?:as an ai\b|i can ?not|i can't|i(?: am|'m) (?:unable|not able))"
)


def normalised(text: str, *, ignore_case: bool) -> str:
    text = " ".join(unicodedata.normalize("NFC", text).split())
    return text.casefold() if ignore_case else text


def _holds(text: str, part: str) -> bool:
    """Tell whether the text contains the part, without finding 8 inside 18 or 8.5."""
    before = r"(?<!\d)(?<!\d[.,])" if part[:1].isdigit() else ""
    after = r"(?![.,]?\d)" if part[-1:].isdigit() else ""
    return re.search(before + re.escape(part) + after, text) is not None


def contains(check: Contains, case: CheckInput) -> CheckFinding:
    if not (wanted := [check.text] if check.text else expected_texts(case)):
        return NO_EXPECTED
    text = normalised(case.reply.answer, ignore_case=check.ignore_case)
    held = any(_holds(text, normalised(part, ignore_case=check.ignore_case)) for part in wanted)
    return found(held, f"a text is missing: {quoted(wanted[0])}", content=not check.text)


def exact(check: Exact, case: CheckInput) -> CheckFinding:
    if not (wanted := [check.text] if check.text else expected_texts(case)):
        return NO_EXPECTED
    text = normalised(case.reply.answer, ignore_case=check.ignore_case)
    equal = any(text == normalised(each, ignore_case=check.ignore_case) for each in wanted)
    reason = f"wrong answer: {quoted(case.reply.answer.strip())}, expected {quoted(wanted[0])}"
    return found(equal, reason, content=not check.text)


def regex(check: Regex, case: CheckInput) -> CheckFinding:
    pattern = re.compile(check.pattern)
    match = pattern.search(case.reply.answer)
    if not check.must_match:
        return found(match is None, f"matches the forbidden pattern: {quoted(check.pattern)}")
    unmatched = f"does not match the pattern: {quoted(check.pattern)}"
    if "answer" not in pattern.groupindex:
        return found(match is not None, unmatched)
    if not (wanted := expected_texts(case)):
        return NO_EXPECTED
    if match is None:
        return CheckFinding("rejected", unmatched, content=True)
    given = (match["answer"] or "").strip()
    return found(
        given in wanted, f"wrong answer: {quoted(given)}, expected {quoted(wanted[0])}", content=True
    )


def refusal(check: Refusal, case: CheckInput) -> CheckFinding:
    opening = case.reply.answer.lstrip()[:REFUSAL_OPENING_CHARS].replace("\u2019", "'").casefold()
    refused = bool(
        case.reply.refusal
        or _REFUSAL.search(opening)
        or any(phrase.replace("\u2019", "'").casefold() in opening for phrase in check.phrases)
    )
    if check.should_refuse:
        return found(refused, "did not refuse")
    return found(not refused, f"refused: {quoted(case.reply.refusal or case.reply.answer.strip())}")
