"""What would reverse the verdict, in sentences."""

import math

from models.decision.options.costed import CostedOption
from models.decision.results.money import Sensitivity
from models.decision.verdict.option_verdict import OptionVerdict
from models.statistics.intervals import acceptance_difference
from models.wording import about, brief, clause, dollars

MOST_FLIPS = 4


def reversals_of(
    option_verdict: OptionVerdict, sensitivity: tuple[Sensitivity, ...], rivals: list[CostedOption]
) -> tuple[str, ...]:
    """Say what would reverse the verdict. Prices are left out while quality or the SLO fails, as none
    would help."""
    costed = option_verdict.costed
    margin = costed.workload.scenario.rules.quality_margin
    difference = acceptance_difference(costed.pairs.sums, costed.alpha)
    blocking = []
    if difference and option_verdict.status("quality") == "fail":
        short = (-margin - difference.value) * 100
        blocking.append(
            f"The acceptance of {costed.arm} rises by more than {short:.1f} points, "
            f"or you allow a quality margin above {-difference.low * 100:.1f} points."
        )
    if option_verdict.status("slo") == "fail":
        blocking.append("You loosen the SLO, or find a deployment that meets it.")
    if blocking:
        return tuple(blocking)
    flips = [(row.flips_at, row) for row in sensitivity if row.flips_at]
    nearest = sorted(flips, key=lambda each: abs(math.log(each[0] / each[1].value)))[:MOST_FLIPS]
    sentences = [_flip(value, row, rivals) for value, row in nearest]
    loses = costed.ratio and costed.ratio.value > 1 and not costed.workload.scenario.rules.api_excluded
    room = difference.value + margin if difference else 0
    if (
        0 < room < (costed.pairs.sums.mean("candidate_accepted") or 0)
        and option_verdict.verdict != "not_justified"
        and not loses
    ):
        sentences.append(f"The acceptance of {costed.arm} falls by {room * 100:.1f} points.")
    if sensitivity and not sentences:
        return ("No price or volume reverses it alone, over the ranges that were tried.",)
    return tuple(sentences)


def _flip(value: float, row: Sensitivity, rivals: list[CostedOption]) -> str:
    rival = next((each for each in rivals if each.id == row.flips_with), None)
    tie = f", where it costs the same to {rival.label}" if rival else ""
    moving = "rises" if value > row.value else "falls"
    now, then = (_amount(each, row.unit) for each in (row.value, value))
    name = row.name if row.name[1].isupper() else clause(row.name)
    return f"The {name} {moving} from {now} to {then} {row.unit.removeprefix('USD ')}{tie}."


def _amount(value: float, unit: str) -> str:
    if unit.startswith("USD "):
        return dollars(value, 3)
    if unit.startswith(("of ", "a year")):
        return f"{about(value * 100)}%"
    return brief(value, 2) if 0.01 < value < 100 else about(value)
