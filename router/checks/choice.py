"""Find the letter that an answer to a multiple-choice question picks."""

import re

from router.checks.check_input import NO_EXPECTED, CheckFinding, CheckInput, expected_texts, found, quoted
from router.settings.checks import MultipleChoice

_MARKUP = re.compile(r"[*_`$]|\\(?:text|textbf|mathrm)\b")
# "A" and "I" are also words, so they count only where no ordinary word follows.
_LETTER = r"(?![AI] (?!is\b|because\b|since\b|or\b|and\b)[a-z])([A-Z])(?![\w'\u2019-])"
_ALONE = re.compile(r"^[(\[]?([A-Za-z])[)\].:]?$")
_DECLARED = re.compile(
    rf"(?i:\\boxed|\b(?:answer|(?:correct|best) (?:choice|option))\b(?: is| would be)?[\s:=\"-]{{0,8}}"
    rf"(?:option |choice )?)[(\[{{]{{0,2}}{_LETTER}(\)?,? ?(?:or|and|/) ?\(?[A-Z]\b)?"
)
_LEADING = re.compile(r"^\(?([A-Z])(?:[).:](?:\s|$)|$)", re.MULTILINE)
_ANYWHERE = re.compile(rf"(?<![\w'\u2019-]){_LETTER}")


def picked_letter(text: str, choices: str) -> str | None:
    """Return a lone letter, else the last declared answer, else the only letter named. A hedge gives None."""
    text = _MARKUP.sub("", text).strip()
    if alone := _ALONE.match(text):
        return letter if (letter := alone[1].upper()) in choices else None
    if declared := [pair for pair in _DECLARED.findall(text) if pair[0] in choices]:
        last, hedge = declared[-1]
        return None if hedge else str(last)
    for pattern in (_LEADING, _ANYWHERE):
        if len(named := set(pattern.findall(text)) & set(choices)) == 1:
            return str(named.pop())
    return None


def multiple_choice(check: MultipleChoice, case: CheckInput) -> CheckFinding:
    if not (texts := expected_texts(case)):
        return NO_EXPECTED
    wanted = [letter for text in texts if (letter := picked_letter(text, check.choices))]
    if not wanted:
        return CheckFinding("lacking", f"the expected answer is not one of the choices: {quoted(texts[0])}")
    given = picked_letter(case.reply.answer, check.choices)
    reason = f"wrong choice: {given}, expected" if given else "no single choice: expected"
    return found(given in wanted, f"{reason} {wanted[0]}", content=True)
