"""Terminal output after it has been through a launcher, a log collector, a browser or a bug report."""

import re

# A colour code. Pasting into a browser loses its escape character, or spells it out.
_COLOUR = re.compile(
    r"(?:\x1b|\ufffd|\u241b|\^\[|\\(?:x1b|033|u001b|e))\[[0-9;?]{0,20}[A-Za-z]|\[[0-9;]{1,8}m"
)
_SEPARATORS = re.compile(r"\\t|&nbsp;|&#9;|[|`\u2502\u200b\ufeff]|\*\*")
# JSON logs and notebooks spell a line's end out.
_LINE_END = re.compile(r'\r\n?|\n|(?:\\r)?\\n(?:",?\r?\n)?')
LONGEST_LINE = 8000


def pasted_lines(text: str) -> list[str]:
    """Each line without colours or table rules, and with single spaces. Line numbers are kept."""
    lines = _LINE_END.split(text)
    return [" ".join(_SEPARATORS.sub(" ", _COLOUR.sub("", line[:LONGEST_LINE])).split()) for line in lines]
