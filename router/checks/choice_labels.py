"""Find the options that a multiple-choice question lists, with the question's own labels for them."""

import re
import unicodedata
from string import ascii_uppercase

_SEQUENCES = [
    list(ascii_uppercase),
    [str(number) for number in range(1, 27)],
    [str(number) for number in range(26)],
    ["I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X"],
    *map(list, ("АБВГДЕЖ", "ΑΒΓΔΕΖ", "甲乙丙丁戊", "アイウエオ", "가나다라마")),
]
_ON_A_LINE = re.compile(r"^[ \t]*[(\[]?(\w{1,4})[.):\]、][ \t]*(.*)$", re.MULTILINE)
_IN_A_LINE = re.compile(r"(?<!\S)\(?(\w{1,4})\)\s*(.*?)(?=\s\(?\w{1,4}\)|$)", re.MULTILINE)
_SEARCHED_CHARS = 20_000


def listed_options(question: str) -> dict[str, str]:
    """Map each label of the last list in the question to its option. It is empty if there is no list."""
    question = unicodedata.normalize("NFKC", question[-_SEARCHED_CHARS:])
    for pattern in (_ON_A_LINE, _IN_A_LINE):
        found = [(label.upper(), text.strip()) for label, text in pattern.findall(question)]
        runs = [_run(found[start:], order) for start in range(len(found)) for order in _SEQUENCES]
        # Of lists that end at the same place, the longest is the whole one.
        ends = [(index // len(_SEQUENCES) + len(run), len(run), run) for index, run in enumerate(runs) if run]
        if ends:
            return max(ends, key=lambda each: each[:2])[2]
    return {}


def _run(found: list[tuple[str, str]], order: list[str]) -> dict[str, str]:
    """Take the items from the first on for as long as their labels follow this order."""
    # Some exams letter every other question from F.
    first = found[0][0]
    labels = order[order.index(first) :] if first == order[0] or (first == "F" and first in order) else []
    run = {}
    for (label, text), wanted in zip(found, labels, strict=False):
        if label != wanted and (label, wanted) != ("J", "I"):
            break
        run[label] = text
    return run if len(run) > 1 else {}
