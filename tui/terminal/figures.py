"""Figures for tables and screens. An unknown figure is never shown as zero."""

from models.wording import rounded, significant

UNKNOWN = "unknown"
NO_PAYBACK = "not in term"
STATUS_WORDS = {"pass": "holds", "fail": "fails", "unsure": "unproven"}


def usd(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    size = abs(value)
    amount = f"{size:.2f}" if 1 <= size < 100 else significant(size)
    return f"-${amount}" if value < 0 else f"${amount}"


def whole_usd(amount: float | None) -> str:
    return f"${count(amount)}" if amount and amount >= 10 else usd(amount)


def count(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.0f}"


def compact(value: float | None) -> str:
    """Write a number in the form 1.25M, for axes and narrow columns."""
    if value is None:
        return UNKNOWN
    short = rounded(value)
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(short) >= size:
            return f"{short / size:g}{suffix}"
    return f"{short:g}"


def percent(share: float | None, decimals: int = 1) -> str:
    return UNKNOWN if share is None else f"{share:.{decimals}%}"


def duration(value_ms: float | None) -> str:
    if value_ms is None:
        return UNKNOWN
    return f"{significant(value_ms / 1000)} s" if value_ms >= 10_000 else f"{significant(value_ms)} ms"


def months(payback: float | None) -> str:
    """Write a payback to a tenth of a month, so that a reader's own division agrees with it."""
    if payback is None:
        return NO_PAYBACK
    number = f"{round(payback, 1):g}"
    return f"{number} month{'s' * (number != '1')}"


def marked(name: str, *, emulated: bool) -> str:
    """Add "(emulated)" to a name whose figures came from the emulator."""
    return f"{name} (emulated)" if emulated else name
