"""The next step when a finding needs more pairs, which is not always to wait."""

from models.decision.options.costed import CostedOption
from models.decision.results.options import Reason, Topic, open_reason
from models.decision.results.steps import NextStep, running
from models.statistics.intervals import MIN_CLUSTERS
from models.wording import about, counted, span

UNEVEN_CLUSTERS = 10
"""A sample is slow to settle anything if its largest conversation is this many times its mean one."""


def more_pairs(costed: CostedOption, topic: Topic, text: str, needed: int | None) -> Reason:
    """Say that a topic is open, and how to get the `needed` samples in all that would settle it."""
    if needed is None:
        step = NextStep("Decide on other grounds, or change the margin: no likely sample would settle it.")
        return open_reason(topic, text, step)
    sums = costed.pairs.sums
    more = max(1, max(needed, MIN_CLUSTERS) - sums.clusters)
    amount = counted(more, "more sample") if more < 100 else f"{about(more)} more samples"
    amount = f"{'at least' if topic == 'samples' else 'about'} {amount}"
    pace = live_pace(costed)
    if remedy := _what_stopped_it(costed):
        step = remedy._replace(text=f"{remedy.text} Then collect {amount}.")
    elif (sums.tasks and sums.largest > UNEVEN_CLUSTERS * sums.tasks / sums.clusters) or _few_long(costed):
        step = NextStep(
            "Sample requests one by one, since a few long conversations fill this sample: run the router "
            'with `sample_by = "task"`, or replay rows that each have their own `conversation_id`. Then '
            "list the time of the old pairs under `excluded_periods`."
        )
    else:
        wait = f", which takes about {span(more / pace)} at today's traffic" if pace else ""
        step = running("serve", f"Collect {amount}{wait}.")
    return open_reason(topic, text, step, more)


def live_pace(costed: CostedOption) -> float:
    return (costed.workload.evidence.paired_clusters_per_hour or 0) * costed.traffic_share


def missing_grades_step(costed: CostedOption) -> NextStep:
    """Say how to get the grades that the sample lacks, by their commonest cause."""
    pairs, baseline = costed.pairs, costed.workload.scenario.baseline
    counts = costed.workload.evidence.arms.get(baseline)
    if counts and counts.errors > max(pairs.ungraded, pairs.shed):
        return NextStep(f"List the outages of {baseline} under `excluded_periods`, or give it `retries`.")
    if pairs.shed > pairs.ungraded:
        return NextStep(
            f"List the outage of {costed.arm} under `excluded_periods`, and keep it up or lower `sample`."
        )
    text = "Fix the check that gave no grade (the view `grades` has its reasons), and run `breakeven grade`."
    return running("grade", text)


def _few_long(costed: CostedOption) -> bool:
    sums = costed.pairs.sums
    return sums.clusters < MIN_CLUSTERS <= sums.largest


def _what_stopped_it(costed: CostedOption) -> NextStep | None:
    evidence, arm, pairs = costed.workload.evidence, costed.arm, costed.pairs
    if (candidate := evidence.candidates.get(arm)) is None:
        return None
    if candidate.latest_loss == "outdated":
        if all(key.endswith(".checks") for key in evidence.changed_settings):
            text = "Run `breakeven grade`, because the checks have changed since these answers were graded."
            return running("grade", text)
        text = f"Send traffic to {arm} as it is now, because {evidence.changed_settings[0]} has changed."
        return running("serve", text)
    if pairs.ungraded > pairs.tasks and not candidate.latest_loss:
        return missing_grades_step(costed)
    return {
        "judge_budget": running(
            "grade",
            "Raise the judge's `budget_usd` and `max_calls`, since its budget is spent, and run "
            "`breakeven grade`.",
        ),
        "budget": running("serve", "Raise the experiment's `budget_usd`, which is spent."),
        "switched_off": running("serve", f"Start {arm} again, since it cannot be reached."),
        "misconfigured": running(
            "check", f"Run `breakeven check`, since {arm} rejects its key or model name."
        ),
    }.get(candidate.latest_loss or "")
