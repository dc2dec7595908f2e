"""The colours of every format. Each is legible on white, and no meaning rests on colour alone."""

from tui.report.document import Tone

INK = "#16212e"
MUTED = "#5b6775"
RULE = "#d9dee4"
WASH = "#f3f5f7"
ACCENT = "#1d5c96"
PALE_ACCENT = "#a9c6e0"
API = "#8b96a3"
SERIES = (ACCENT, "#c9701c", "#1d8273", "#8a4fa3")

TONES: dict[Tone, str] = {
    "good": "#17704a",
    "bad": "#b02f28",
    "open": "#96620a",
    "plain": MUTED,
    "measured": "#12406b",
    "modelled": "#2f78b7",
    "emulated": "#83459e",
    "assumed": "#6b7683",
}
