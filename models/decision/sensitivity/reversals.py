"""What would reverse the verdict, in sentences."""

import math

from models.decision.options.costed import CostedOption
from models.decision.results.money import Sensitivity
from models.decision.verdict.option_verdict import OptionVerdict
from models.statistics.intervals import acceptance_difference
from models.wording import about, brief, clause, dollars, percent

MOST_FLIPS = 4
_SUBJECTS = {name: f"cost of {name.lower()}" for name in ("People", "Electricity", "Space", "Maintenance")}


def reversals_of(
    option_verdict: OptionVerdict, sensitivity: tuple[Sensitivity, ...], rivals: list[CostedOption]
) -> tuple[str, ...]:
    """Say what would reverse the verdict. Prices are left out while quality or the SLO fails, as none
    would help."""
    costed = option_verdict.costed
    rules = costed.workload.scenario.rules
    margin = rules.quality_margin
    difference = acceptance_difference(costed.pairs.sums, costed.alpha)
    blocking = []
    if difference and option_verdict.status("quality") == "fail":
        short = (-margin - difference.value) * 100
        blocking.append(
            f"Quality could hold if {costed.arm}'s acceptance rose by more than {short:.1f} points, "
            f"or if you allowed a quality margin above {-difference.low * 100:.1f} points."
        )
    if option_verdict.status("slo") == "fail":
        blocking.append(
            "The answer could change with a looser SLO, or with a deployment that meets this one."
        )
    if blocking:
        return tuple(blocking)
    flips = [(row.flips_at, row) for row in sensitivity if row.flips_at]
    nearest = sorted(flips, key=lambda each: abs(math.log(each[0] / each[1].value)))[:MOST_FLIPS]
    sentences = [_flip(value, row, rivals, rules.required_saving) for value, row in nearest]
    loses = costed.ratio and costed.ratio.value > 1 and not rules.api_excluded
    room = difference.value + margin if difference else 0
    if (
        0 < room < (costed.pairs.sums.mean("candidate_accepted") or 0)
        and option_verdict.verdict != "not_justified"
        and not loses
    ):
        sentences.append(f"If {costed.arm}'s acceptance falls by {room * 100:.1f} points, quality fails.")
    if sensitivity and not sentences:
        return ("No price or volume reverses it alone, over the ranges that were tried.",)
    return tuple(sentences)


def _flip(value: float, row: Sensitivity, rivals: list[CostedOption], required_saving: float) -> str:
    rival = next((each for each in rivals if each.id == row.flips_with), None)
    tie = f"it is as cheap to {rival.label} as to own" if rival else "owning costs the same as the API"
    if required_saving and not rival:
        tie = f"owning saves just the {percent(required_saving)} that you require"
    moving = "rises" if value > row.value else "falls"
    now, then = (_amount(each, row.unit) for each in (row.value, value))
    name = _SUBJECTS.get(row.name, row.name if row.name[1].isupper() else clause(row.name))
    unit = row.unit.removeprefix("USD ")
    return f"If the {name} {moving} from {now} to {then} {unit}, {tie}."


def _amount(value: float, unit: str) -> str:
    if unit.startswith("USD "):
        return dollars(value, 3)
    if unit.startswith(("of ", "a year")):
        return f"{about(value * 100)}%"
    return brief(value, 2) if 0.01 < value < 100 else about(value)
