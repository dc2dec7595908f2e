"""Checks on an answer's words. A fixed text or pattern tests form; only an expected answer tests content."""

import re
import unicodedata
from functools import partial

from router.checks.check_input import (
    NO_EXPECTED,
    CheckFinding,
    CheckInput,
    as_text,
    expected_texts,
    found,
    quoted,
)
from router.checks.hedges import is_denied, offers_another
from router.checks.number import states_number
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


_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u2018\u2019\u02bc", "'")
    | dict.fromkeys("\u201c\u201d\u201e«»", '"')
    | dict.fromkeys("\u2010\u2013\u2014\u2212", "-")
)
# Greek drops its accents in capitals, and Turkish writes its dotless i as I.
_LOST_IN_CAPITALS = {ord(each): unicodedata.normalize("NFD", each)[0] for each in "άέήίόύώ"} | {0x131: "i"}
# The marks that frame an answer or end a sentence. A sign, a unit or a bracket may be part of the answer.
_FRAME = re.compile(r"""^[\s"'*`¿¡「『]+|(?<![\s"'*`.!?,;:。、।؟」』])[\s"'*`.!?,;:。、।؟」』]+$""")
_THINKING = re.compile(
    r"</(?:\w+:)?(?:think|thinking|thoughts?|reasoning|analysis|scratchpad)>|\[/think\]|◁/think▷|<\|channel\|>final<\|message\|>",
    re.IGNORECASE,
)


def without_thinking(text: str) -> str:
    """Drop the reasoning that some servers leave at the start of an answer, under any usual tag."""
    return _THINKING.split(text)[-1]


def normalised(text: str, *, ignore_case: bool) -> str:
    """Even out spacing and Unicode forms and, with `ignore_case`, also letter case, quotes and dashes."""
    if not ignore_case:
        return " ".join(unicodedata.normalize("NFC", text).split())
    # A superscript would become a digit under NFKC, so only the full-width forms are folded.
    narrow = re.sub("[\uff01-\uff5e]", lambda found: unicodedata.normalize("NFKC", found[0]), text)
    folded = unicodedata.normalize("NFC", narrow.translate(_TYPOGRAPHY)).casefold()
    return " ".join(folded.replace("i\u0307", "i").translate(_LOST_IN_CAPITALS).split())


def bare(text: str) -> str:
    """Reduce a short answer to what it says, without letter case or the punctuation around it."""
    text = normalised(text, ignore_case=True)
    return _FRAME.sub("", text) or text


def _pattern_of(part: str) -> re.Pattern[str]:
    """Match the part, without finding 8 inside 18 or 8.5."""
    before = r"(?<!\d)(?<!\d[.,])" if part[:1].isdigit() else ""
    after = r"(?![.,]?\d)" if part[-1:].isdigit() else ""
    return re.compile(before + re.escape(part) + after)


# These scripts put no space between words, or none before a particle: Thai, Lao, Burmese, Khmer and CJK.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\ud7ff]")
# Hebrew and Arabic join articles and prepositions to the front of a word.
_TAKES_PREFIXES = re.compile("[\u0590-\u06ff]")
_SHORTEST_STEM, _LONGEST_ENDING = 5, 3


def _in_one_word(pair: str) -> bool:
    letters = all(unicodedata.category(each)[0] in "LM" for each in pair)
    return len(pair) == 2 and letters and not _UNSPACED.search(pair)


def _states(text: str, part: str, right: list[str]) -> bool:
    """Tell whether the text gives the part as its answer: whole, and neither denied nor one of two."""
    if (stated := states_number(text, part)) is not None:
        return stated
    for place in _pattern_of(part).finditer(text):
        start, end = place.span()
        # Many languages inflect a name by adding an ending, as Finnish does in "Lontoossa".
        most_added = _LONGEST_ENDING if len(part) >= _SHORTEST_STEM else 0
        runs_on = all(_in_one_word(text[at - 1 : at + 1]) for at in range(end, end + most_added + 1))
        cut = runs_on or (
            _in_one_word(text[start - 1 : start + 1] if start else "") and not _TAKES_PREFIXES.match(part)
        )
        if not (cut or is_denied(text, start) or offers_another(text, start, end, right)):
            return True
    return False


def contains(check: Contains, case: CheckInput) -> CheckFinding:
    if not (wanted := [check.text] if check.text else expected_texts(case)):
        return NO_EXPECTED
    text = normalised(case.reply.answer, ignore_case=check.ignore_case)
    loosely = check.ignore_case and not check.text
    parts = [bare(part) if loosely else normalised(part, ignore_case=check.ignore_case) for part in wanted]
    held = any(_pattern_of(part).search(text) if check.text else _states(text, part, parts) for part in parts)
    return found(held, f"a text is missing: {quoted(wanted[0])}", content=not check.text)


def exact(check: Exact, case: CheckInput) -> CheckFinding:
    if not (wanted := [check.text] if check.text else expected_texts(case)):
        return NO_EXPECTED
    # A fixed text tests form, so by default only an expected answer is compared loosely.
    ignore_case = not check.text if check.ignore_case is None else check.ignore_case
    reduced = bare if ignore_case and not check.text else partial(normalised, ignore_case=ignore_case)
    # An expected list may also be one answer.
    whole = (
        [as_text(case.expected), str(case.expected)]
        if isinstance(case.expected, list) and not check.text
        else []
    )
    equal = reduced(case.reply.answer) in map(reduced, wanted + whole)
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
        bare(given) in map(bare, wanted),
        f"wrong answer: {quoted(given)}, expected {quoted(wanted[0])}",
        content=True,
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
