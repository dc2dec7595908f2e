"""Text cut inside an emoji ends in half a surrogate pair, which JSON can escape but UTF-8 cannot hold."""

import re

_ESCAPE = re.compile(r"\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f][0-9a-f]{2})|.)", re.IGNORECASE)


def mend_half_characters(json_text: str) -> str:
    """Replace each escaped half of a surrogate pair with the replacement character."""
    if "\\ud" not in json_text and "\\uD" not in json_text:
        return json_text
    return _ESCAPE.sub(lambda escape: r"\ufffd" if escape[1] else escape[0], json_text)
