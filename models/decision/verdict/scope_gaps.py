"""Gaps between the requests that were tested and those of the demand. Only what was tested moves."""

from collections.abc import Iterator
from dataclasses import replace

from models.decision.options.costed import CostedOption
from models.decision.results.steps import NextStep, running
from models.decision.verdict.bills import WORTH_NAMING, movable_bill_share
from models.decision.verdict.gap import Gap
from models.evidence.scope import LeftBehind, Scope
from models.evidence.tolerances import LENGTH_FACTOR
from models.wording import about, capitalised, percent

CONTENT_STEP = running(
    "grade",
    "Add a check of content (expected answers, a judge or your own program), and run `breakeven grade`.",
)

_CODES = {"tag": "tags_left_out", "length": "other_lengths"}


def scope_gaps(costed: CostedOption, scope: Scope, *, labels_prove_it: bool) -> Iterator[Gap]:
    workload = costed.workload
    is_whole = costed.pairs is workload.comparison(costed.arm)
    if not labels_prove_it and costed.pairs.tasks and not costed.pairs.content_checked:
        text = "No check looks at what the answers say, and fluent nonsense passes a schema."
        yield Gap(topic="content", holds_up="all", text=text, step=CONTENT_STEP)
    left = [each for each in scope.left_behind if not (labels_prove_it and each.cause == "unchecked")]
    if scope.is_empty and left:
        first = left[0]
        gap = _gap(costed, first, f"Nothing shows the quality on this traffic: {_why(costed, first)}.")
        yield replace(gap, holds_up="all", topic="content" if first.cause == "unchecked" else "scope")
    elif left:
        for each in left[:3]:
            if each.usd_share >= WORTH_NAMING:
                share = each.usd_share * movable_bill_share(workload)
                stays = f"They stay on the API, with {percent(share)} of the bill."
                yield _gap(costed, each, f"{capitalised(_why(costed, each))}. {stays}")
        untested = next((each for each in left if each.cause != "worse"), None)
        if is_whole and untested and _pays_only_with_everything(costed):
            text = f"It could pay if the rest of the traffic moved too, but {_why(costed, untested)}."
            yield replace(
                _gap(costed, untested, text), holds_up="all", code=None, withholds=("cost", "rival")
            )
    # A replay meets another cache than the traffic does, so the two are compared by length and not by cost.
    wanted, sampled = workload.moving_tokens(costed.arm), workload.comparison(costed.arm).baseline_tokens
    factor = wanted.work_per_request / sampled.work_per_request if wanted and sampled.input else 1
    whole_sample = all(each.cause != "worse" for each in workload.comparison(costed.arm).scope.left_behind)
    if scope.from_sample and whole_sample and not 1 / LENGTH_FACTOR <= factor <= LENGTH_FACTOR:
        yield Gap(
            topic="scope",
            code="other_lengths",
            holds_up="all",
            text=f"The demand's mean request is {about(factor)} times as long as the sample's.",
            step=running(
                "serve", "Replay requests like those of the demand, or let the router sample live traffic."
            ),
        )


def requests_named(left: LeftBehind) -> str:
    return f"requests {left.kind.name}" if left.kind else "requests that no check can grade"


def step_to_move(left: LeftBehind, arm: str) -> NextStep:
    requests = requests_named(left)
    if left.cause == "unsupported":
        return NextStep(f"Try a model or a setting of {arm} that takes {requests}.")
    if left.cause == "worse":
        return NextStep(f"Try a stronger model or precision for {requests}.")
    if left.cause == "unchecked":
        checked = requests if left.kind else "every request"
        text = f"Give {checked} a check of content, such as expected answers, and run `breakeven grade`."
        return running("grade", text)
    if left.kind and left.kind.by == "conversation":
        return NextStep('Run the router with `sample_by = "task"`, so that these requests are drawn too.')
    return running("serve", f"Send {arm} {requests}: let the router sample them, or replay some.")


def _why(costed: CostedOption, left: LeftBehind) -> str:
    requests = requests_named(left)
    if left.cause == "unsupported":
        return f"the endpoint {costed.arm} cannot take {requests}"
    if left.cause == "worse":
        return f"the quality of {costed.arm} is too low on {requests}"
    if left.cause == "unsampled":
        return f"few or no {requests} were tried on {costed.arm}"
    return f"no check looks at the answers to {requests if left.kind else 'some requests'}"


def _gap(costed: CostedOption, left: LeftBehind, text: str) -> Gap:
    code = _CODES.get(left.kind.by if left.kind else "", "not_covered")
    return Gap(topic="scope", code=code, holds_up="none", text=text, step=step_to_move(left, costed.arm))


def _pays_only_with_everything(costed: CostedOption) -> bool:
    """Say whether the option fails on cost, or cannot pass, only because some requests stay on the API."""
    limit, ratio = 1 - costed.workload.scenario.rules.required_saving, costed.ratio
    if ratio is None or ratio.high < limit or costed.workload.scenario.rules.api_excluded:
        return False
    workload = costed.workload.with_everything_moving
    whole = replace(costed, workload=workload, pairs=workload.comparison(costed.arm)).ratio
    return whole is not None and (whole.high < limit or whole.low <= limit < ratio.low)
