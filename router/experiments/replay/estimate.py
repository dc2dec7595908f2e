"""Estimate what a task will cost before it is sent."""

from collections.abc import Collection

from router.experiments.replay.jobs import ReplayJob
from router.settings.checks import Judge, SameAnswer, SameToolCall
from router.settings.settings import Settings

ASSUMED_OUTPUT_TOKENS = 400
"""The answer length that is assumed if the file has no answer to measure."""
_RUBRIC_TOKENS, _JUDGEMENT_TOKENS = 500, 150


class Estimator:
    def __init__(self, settings: Settings, experiment: str) -> None:
        arms = settings.experiments[experiment]
        self._baseline, self._checks = arms.baseline, arms.checks
        judges = [check.endpoint for check in arms.checks if isinstance(check, Judge)]
        names = (arms.baseline, *arms.candidates, *judges)
        self._prices = {name: settings.endpoints[name].resolved_price() for name in names}
        self.unpriced = [
            name
            for name, price in self._prices.items()
            if (price is None and settings.endpoints[name].deployment is None) or settings.paid_source(name)
        ]
        """Endpoints that may charge, though the config does not say how much."""

    def likely_usd(self, job: ReplayJob, arms: Collection[str]) -> float:
        """Estimate the cost of getting and checking the answers of these arms."""
        length = job.entry.output_length or ASSUMED_OUTPUT_TOKENS
        return self._cost_usd(job, arms, min(length, job.task.request.max_output_tokens or length))

    def generous_usd(self, job: ReplayJob, arms: Collection[str]) -> float:
        """Estimate that cost with answers as long as the request allows, or else twice the likely length."""
        doubled = 2 * max(job.entry.output_length or 0, ASSUMED_OUTPUT_TOKENS)
        return self._cost_usd(job, arms, job.task.request.max_output_tokens or doubled)

    def _cost_usd(self, job: ReplayJob, arms: Collection[str], output_tokens: int) -> float:
        request = job.task.request
        input_tokens = job.entry.input_tokens or request.estimated_input_tokens
        called = [arm for arm in arms if not (job.recorded and arm == self._baseline)]
        checks = [check for check in self._checks if check.covers(job.task.tags)]
        agreement = (SameAnswer, SameToolCall) if request.tools else (SameAnswer,)
        if arms and any(isinstance(check, agreement) for check in checks):
            called.append(self._baseline)
        answers = sum(self._call_usd(arm, input_tokens, output_tokens * request.choices) for arm in called)
        shown_tokens = _RUBRIC_TOKENS + input_tokens + output_tokens
        judges = (check.endpoint for check in checks if isinstance(check, Judge))
        return answers + len(arms) * sum(
            self._call_usd(each, shown_tokens, _JUDGEMENT_TOKENS) for each in judges
        )

    def _call_usd(self, endpoint: str, input_tokens: int, output_tokens: int) -> float:
        price = self._prices[endpoint]
        return price.cost_usd(input_tokens, output_tokens) if price else 0.0
