"""Find the last number in an answer, and compare it with the expected one."""

import re
from collections import deque
from collections.abc import Container
from fractions import Fraction
from itertools import chain, pairwise

from router.checks.check_input import NO_EXPECTED, CheckFinding, CheckInput, expected_texts, found, quoted
from router.checks.hedges import Mention, is_denied, offers_both
from router.settings.checks import FinalNumber

MAX_NUMBER_CHARS = 200

_DECIMAL = r"""
    (?P<minus> (?<![\w)\]%-]) [-\u2212] (?:\\?[$€£])? )?   # a dash after a word or a number is no sign
    (?P<size>
        (?: \d{1,3} (?:,\d{3})+ (?!\d) | \d\d? (?:,\d\d){1,8} ,\d{3} (?!\d) | \d+ )
        (?:\.\d+)? (?: e[-+]?\d{1,3} (?!\d) )?
        | (?<![\w.]) \.\d+
    )"""
_FRACTION = re.compile(_DECIMAL + r"(?: / (?P<over> [1-9]\d* ) (?![.,]?\d) )?", re.VERBOSE | re.IGNORECASE)
# This matches a comma that cannot be a thousands separator.
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)(?!\d{3}(?!\d))|(?<=\b0),(?=\d)")
_OTHER_THOUSANDS = re.compile(r"(?<=\d)(?:\{,\}|,\\!|\\,|['\u2019\u00a0\u2009\u202f])(?=\d{3}(?!\d))")
_CONTINENTAL = re.compile(r"(?<![\d.,])(?:[1-9]\d{0,2}(?:[. ]\d{3})+(?:,\d+)?|\d+,\d+)(?![.,]?\d)")
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_ENGLISH = re.compile(r"\b(?:the|is|are|of|and|it|answer|has|will|result|total is)\b", re.IGNORECASE)
_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}")
_RUN_BEFORE, _RUN_AFTER = re.compile(r"(?<=\d[.,])"), re.compile(r"[.,]\d")
_BREAK = re.compile(r"[.!?。:=\n]|\b(?:or|is|so)\b")
_MOST_ASIDES = 12
# These end just before a digit that is a unit's power or part of a name, as in m^2 and CO2.
_IN_A_NAME = re.compile(
    r"(?:[^\W\d]|[^\W\d]\}|[^\W\d]\$)\^[{(]?-?$|\b(?:[ckm]?m|ft)$|(?<![\dA-Za-z])[A-Za-z]*[A-Z]\}?(?:_\{?)?$"
)
_CURRENCY_CODE = re.compile(r"\b(?:R|RM|N|USD|EUR|GBP|INR|JPY|CNY|RMB|CHF|CAD|AUD)$")
_BEFORE_A_CITATION = re.compile(r"(?<![\\=:])(?<![=:] )(?<!\bis )\[\^?$")
_SCALES = {
    "thousand|tausend|тысяч\\w*+|千": 10**3,
    "万|萬": 10**4,
    "millions?|millionen|millones|milhões|milioni|миллион\\w*+": 10**6,
    "亿|億": 10**8,
    "billion|milliards?|milliarden?|миллиард\\w*+": 10**9,
    "trillion": 10**12,
}
_SCALE_WORDS = [(re.compile(rf"(?i)(?:{words})(?![a-z克米瓦卡])"), size) for words, size in _SCALES.items()]
_BEFORE_A_SCALE = re.compile(r"(?:[ *$}]|\\text\{){0,6}")


def _respelled(text: str) -> str:
    return _LATEX_FRACTION.sub(r"\1/\2", _OTHER_THOUSANDS.sub(",", text))


def _mention(number: re.Match[str]) -> Mention | None:
    if len(number[0]) > MAX_NUMBER_CHARS:
        return None
    size = Fraction(number["size"].replace(",", "")) / int(number["over"] or 1)
    return Mention(-size if number["minus"] else size, *number.span())


def _is_aside(text: str, number: re.Match[str]) -> bool:
    """Whether the number is a unit's power, part of a name or a citation."""
    before = text[max(0, number.start() - 12) : number.start()]
    if _IN_A_NAME.search(before) and not _CURRENCY_CODE.search(before):
        return True
    return (
        text.startswith("]", number.end()) and len(number[0]) < 3 and bool(_BEFORE_A_CITATION.search(before))
    )


def _last_mentions(text: str, given: Container[str] = ()) -> list[Mention]:
    """Return the last number, after the one before it. An aside counts only if there is nothing else.

    A closing sentence may go on to repeat the fractions that were `given` in the question.
    """
    numbers = list(deque(_FRACTION.finditer(text), maxlen=_MOST_ASIDES))
    numbers = [each for each in numbers if not _is_aside(text, each)] or numbers
    own = [index for index, each in enumerate(numbers) if each[0] not in given]
    if own and not _BREAK.search(text, numbers[own[-1]].end(), numbers[-1].start()):
        numbers = numbers[: own[-1] + 1]
    mentions = [_mention(each) for each in numbers[-2:]]
    return [each for each in mentions if each] if mentions and mentions[-1] else []


def _scaled(text: str, number: Mention, question: str = "") -> set[Fraction]:
    """Multiply out a word such as "million". If the question uses it too, it may be the answer's unit."""
    gap = _BEFORE_A_SCALE.match(text, number.end)
    for word, size in _SCALE_WORDS:
        if gap and word.match(text, gap.end()):
            return {number.value * size, number.value} if word.search(question) else {number.value * size}
    return {number.value}


def last_number(text: str) -> Fraction | None:
    """Return the last number in the text, with its sign and decimals, ignoring thousands separators."""
    mentions = _last_mentions(_respelled(text))
    return mentions[-1].value if mentions else None


def states_number(text: str, wanted: str) -> bool | None:
    """Whether the text gives this number anywhere without a hedge, or None if `wanted` is not a number."""
    plain = _FRACTION.fullmatch(wanted)
    # Leading zeros make it a code.
    if not plain or re.match(r"0\d", wanted) or not (number := _mention(plain)):
        return None
    return any(_states(each, number.value) for each in _spellings(text))


def _states(text: str, wanted: Fraction) -> bool:
    mentions = chain([None], map(_mention, _FRACTION.finditer(text)), [None])
    for (earlier, number), (_, later) in pairwise(pairwise(mentions)):
        if not number or number.value != wanted or is_denied(text, number.start):
            continue
        # A version, a date or a list without spaces is not its parts.
        in_a_run = _RUN_BEFORE.match(text, number.start) or _RUN_AFTER.match(text, number.end)
        hedged = (earlier and offers_both(text, earlier, number)) or (
            later and offers_both(text, number, later)
        )
        if not (in_a_run or hedged):
            return True
    return False


def _spellings(text: str) -> list[str]:
    return list(dict.fromkeys(map(_respelled, (text, _in_english_style(text)))))


def _in_english_style(text: str) -> str:
    """Respell 1.234,5 and 1 234,5 as 1234.5. 1.234 is respelled only among words that are not English."""
    foreign = bool(re.search(r"[^\W\d_]{2}\W++[^\W\d_]{2}|€", text)) and not _ENGLISH.search(text)

    def respelled(found: re.Match[str]) -> str:
        if _EITHER_WAY.fullmatch(found[0]) and not foreign:
            return found[0]
        return re.sub(r"[. ]", "", found[0]).replace(",", ".")

    return _CONTINENTAL.sub(respelled, re.sub("[\u00a0\u2009\u202f]", " ", text))


def shown(number: Fraction) -> str:
    return str(number) if number.denominator == 1 or abs(number) > 1e15 else f"{float(number):.12g}"


def final_number(check: FinalNumber, case: CheckInput) -> CheckFinding:
    if not (texts := expected_texts(case)):
        return NO_EXPECTED
    answer = case.reply.answer
    if re.fullmatch(r"-?\d+,\d+", texts[0]):
        answer, *texts = (_DECIMAL_COMMA.sub(".", text) for text in (answer, *texts))
    wanted = [number for text in texts for number in _expected_numbers(text)]
    if not wanted:
        return CheckFinding("lacking", f"the expected answer holds no number: {quoted(texts[0])}")
    question, tolerance = case.question or case.request.last_user_text, Fraction(str(check.tolerance))
    is_whole = all(number.denominator == 1 for number in wanted)
    repeated = {each[0] for each in _FRACTION.finditer(question) if each["over"]} if is_whole else set()
    readings = [(text, ending) for text in _spellings(answer) if (ending := _last_mentions(text, repeated))]
    if not readings:
        return CheckFinding("rejected", f"no number in the answer: expected {shown(wanted[0])}", content=True)
    for text, (*earlier, last) in readings:
        if any(
            abs(each - number) <= tolerance for each in _scaled(text, last, question) for number in wanted
        ):
            hedged = is_denied(text, last.start) or any(offers_both(text, each, last) for each in earlier)
            return found(not hedged, f"no single number: expected {shown(wanted[0])}", content=True)
    text, mentions = readings[0]
    given = max(_scaled(text, mentions[-1]))
    return CheckFinding(
        "rejected", f"wrong number: {shown(given)}, expected {shown(wanted[0])}", content=True
    )


def _expected_numbers(text: str) -> list[Fraction]:
    """An expected "72 million" is met by 72,000,000, and by 72 with the unit understood."""
    text = _respelled(text)
    return [number for last in _last_mentions(text)[-1:] for number in (*_scaled(text, last), last.value)]
