"""Make a plan, print it, and write its experiment's config."""

from pathlib import Path

from models.errors import InputError
from models.planner.plan import Plan
from models.planner.planning import make_plan
from router.workloads.file_pass import Hints
from tui.commands.common.options import optional_settings
from tui.commands.plan.asking import Asked, ask
from tui.commands.plan.flags import Flags
from tui.commands.plan.view import render_plan
from tui.terminal.commands_view import print_commands
from tui.terminal.console import console, print_json
from tui.terminal.tables import labelled_lines


def answer(flags: Flags, hints: Hints, config_path: Path, *, everything: bool, as_json: bool) -> None:
    asked = ask(flags, hints, optional_settings(config_path))
    plan = make_plan(asked.question)
    if flags.write_config:
        _write(flags.write_config, plan, asked, flags)
    if as_json:
        extra = {"api_provider": asked.provider, "assumed": asked.assumed, "warnings": asked.warnings}
        print_json(plan.model_dump() | extra | {"config": flags.write_config})
        return
    screen = console()
    screen.print(render_plan(plan, asked, everything=everything))
    if plan.best_fleet and plan.best_fleet.fleet:
        screen.print(labelled_lines([("Next    ", _next_step(plan, flags.write_config))]))
        screen.print()
        print_commands(screen, plan.best_fleet.fleet.deployment, plan.best_fleet.fleet.vllm_commands)


def _next_step(plan: Plan, written: Path | None) -> str:
    if written:
        return f"Wrote {written}. Run `breakeven check` on it. This serves a replica:"
    if plan.hosts:
        return (
            "Measure quality on a host first: add --write-config FILE and --candidate-url URL. "
            "On a node, this serves a replica:"
        )
    return "Measure quality: add --write-config FILE. This serves a replica:"


def _write(path: Path, plan: Plan, asked: Asked, flags: Flags) -> None:
    from router.setup.first_experiment import BASE_URLS, InitAnswers
    from router.setup.planned_experiment import planned_experiment
    from router.setup.starter import write_config

    api_url = flags.api_url or BASE_URLS.get(asked.provider or (flags.api_provider or "").lower())
    if api_url is None or flags.api_model is None:
        raise InputError("--write-config needs the API's address and model. Give --api-url and --api-model.")
    answers = InitAnswers(
        api_url=api_url,
        api_model=flags.api_model,
        candidate_url=flags.candidate_url or InitAnswers.candidate_url,
        candidate_model=flags.candidate_model or plan.model,
        candidate_price=flags.candidate_price,
    )
    write_config(
        path, planned_experiment(plan, answers, asked.provider, asked.settings), overwrite=flags.force
    )
