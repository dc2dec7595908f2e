"""Find the choice that an answer to a multiple-choice question picks."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from string import ascii_uppercase
from typing import NamedTuple

from router.checks.check_input import NO_EXPECTED, CheckFinding, CheckInput, expected_texts, found, quoted
from router.checks.choice_labels import listed_options
from router.checks.hedges import PERHAPS
from router.checks.text import bare, without_thinking
from router.settings.checks import MultipleChoice

_MARKUP = re.compile(r"[*_`$]|\\(?:text|textbf|mathrm)\b")
# Chinese, Japanese and Korean put no space between a label and the words around it.
_WORD = r"[^\W\u2e80-\ud7ff]"
_ANSWER = (
    r"\\boxed|\b(?:answers?|(?:correct|best) (?:choice|option)|antwort|antwoord|r[ée]ponse|respuesta|resposta"
    r"|risposta|odpowiedź|ответ|відповідь|jawaban|cevap|svar|đáp án|I (?:choose|pick|select|go with))\b"
    r"|答案|答え|正解|回答|정답|उत्तर"
)
_IS = (
    r"is|are|would be|should be|must be|clearly|probably|likely|option|choice|letter|either"
    r"|ist|lautet|est|es|é|è|letra|lettre|lettera|buchstabe"
    r"|la|correcte|correcta|correta|corretta|to|adalah|là|это|应该|是|为|為|选|选项|は|은|는"
)
_OR = r"or|and|oder|und|ou|et|o|u|y|e|of|или|и|或者?|和|还是|または|か|と|또는|[,;/&+|、]"
_PERHAPS = rf"{PERHAPS}|(?:could|might|may|can) (?:also |well )?be"
_EXPLANATION = re.compile(
    r"(?i)\b(?:because|since|as|while|whereas|weil|parce|porque|perché)\b|因为"
    rf"|\n[^\S\n]*+\n(?!\s*+(?:or|{_PERHAPS})\b)"
)
_WRONG = r"\)? (?:is|are) (?:wrong|incorrect|not)"
_RIGHT = r"\)? is (?:correct|right)(?=[.,;!]|$| too| as well)"
_DENIED = r"(?i:\b(?:not|isn't|nicht|pas|than|unlike)|不是)\s*(?i:option |choice )?\(?"


class _Patterns(NamedTuple):
    declared: re.Pattern[str]
    leading: re.Pattern[str]
    anywhere: re.Pattern[str]
    another: re.Pattern[str]


@lru_cache(64)
def _patterns(labels: tuple[str, ...]) -> _Patterns:
    either = "|".join(sorted(map(re.escape, labels), key=len, reverse=True))
    start, end = rf"(?<!{_WORD})(?<!['\u2019-])(?<!\d[.,])", rf"(?!{_WORD}|['\u2019-]{_WORD}|[.,]\d)"
    # "A" and "I" are also words, and so is any small letter, so they count only if no word follows.
    no_word = rf"(?! (?!(?:is|ist|est|because|since|as|weil|car|porque|{_OR})\b)[^\W\dA-Z])"
    capital = rf"{start}(?:(?![AI]\b)(?:{either})|(?:{either}){no_word}){end}"
    label = rf"(?:{capital}|{start}(?i:{either}){end}{no_word})"
    named = r"\s*(?i:(?:option|choice|also|even) )*[(\[]?"
    ends_a_list = rf"(?=[)\]]?(?! +(?!(?:{_OR})\b)[^\W\d]))"
    return _Patterns(
        declared=re.compile(rf"(?i:(?:{_ANSWER})(?:[\s:=\"'\u2013\u2014(\[{{「-]|{_IS}){{0,14}}?)({label})"),
        leading=re.compile(rf"^\(?((?i:{either}))(?:[).:](?:\s|$)|$|{_RIGHT})", re.MULTILINE),
        anywhere=re.compile(rf"({_DENIED})?({capital})(?!{_WRONG})"),
        another=re.compile(
            rf"(?:^[)\]}}]*\s*(?:(?i:{_OR})\s*)*|(?<!{_WORD})(?i:or|oder|ou|{_PERHAPS})){named}({label}){ends_a_list}"
            rf"|(?:^[)\]}}]*,?\s*(?i:or|and|/)|\b(?i:{_PERHAPS})){named}({capital})"
            rf"(?!{_WRONG})"
            # In any language, a line that ends on another label a word later offers both.
            rf"|^[ ,]++(?!{_DENIED})[^\W\dA-Z]++\.? ({capital})[)\].]*(?:\n|$)"
            rf"|({capital})\)? (?:is also|(?:could|might|may) also be) (?:correct|right|possible|valid)"
            rf"|({capital}){_RIGHT}"
        ),
    )


def picked_choice(text: str, options: Mapping[str, str]) -> str | None:
    """Return the one label that the text picks, or None for a hedge. `options` maps labels to their texts."""
    text = _MARKUP.sub("", unicodedata.normalize("NFKC", without_thinking(text))).strip()
    whole, patterns = bare(text), _patterns(tuple(options))
    if (alone := whole.strip("()[]{} .").upper()) in options:
        return alone
    if len(spelt := [label for label, option in options.items() if option and bare(option) == whole]) == 1:
        return spelt[0]
    declared, leading = list(patterns.declared.finditer(text)), list(patterns.leading.finditer(text))
    if declared or len({each[1].upper() for each in leading}) == 1:
        chosen = (declared or leading)[-1]
        label = chosen[1].upper()
        # The option's own text may name others, as "Both A and B" does.
        rest = _EXPLANATION.split(text[chosen.end(1) :].replace(options[label], "", 1), maxsplit=1)[0]
        others = {"".join(each).upper() for each in patterns.another.findall(rest)}
        others |= {
            other for other, option in options.items() if option and bare(rest) == f"or {bare(option)}"
        }
        return None if others - {label} else label
    named = {label for denied, label in patterns.anywhere.findall(text) if not denied}
    named = named or {label for label, option in options.items() if _says(whole, bare(option))}
    return str(named.pop()) if len(named) == 1 else None


def _says(text: str, option: str) -> bool:
    said = option and re.search(rf"({_DENIED})?(?<!{_WORD}){re.escape(option)}(?!{_WORD})", text)
    return bool(said and not said[1])


def options_of(case: CheckInput, letters: str = ascii_uppercase) -> dict[str, str]:
    """Return the options that the question lists or, if it lists none, these letters."""
    listed = listed_options(case.question or case.request.last_user_text)
    is_lettered = set(listed) <= set(ascii_uppercase)
    return dict.fromkeys(letters, "") | listed if is_lettered else listed


def multiple_choice(check: MultipleChoice, case: CheckInput) -> CheckFinding:
    if not (texts := expected_texts(case)):
        return NO_EXPECTED
    options, letters = options_of(case, check.choices), dict.fromkeys(check.choices, "")
    # A numbered list that has no expected answer in it is part of the question, and not its options.
    for labels in (options, letters):
        if wanted := [label for text in texts if (label := picked_choice(text, labels))]:
            given = picked_choice(case.reply.answer, labels)
            reason = f"wrong choice: {given}, expected" if given else "no single choice: expected"
            return found(given in wanted, f"{reason} {wanted[0]}", content=True)
    return CheckFinding("lacking", f"the expected answer is not one of the choices: {quoted(texts[0])}")
