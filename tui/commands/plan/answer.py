"""Make a plan for each model, print the answer, and write the config of the experiment that tests it."""

from pathlib import Path

from models.planner.comparison import model_cost, plan_to_test, ranked_plans
from models.planner.planning import make_plan
from models.planner.sentences import sentence_on_models
from router.workloads.file_pass import Hints
from tui.commands.common.options import optional_settings
from tui.commands.plan.asking import ask
from tui.commands.plan.flags import Flags
from tui.commands.plan.next_step import next_step, write_experiment
from tui.commands.plan.view import render_plans
from tui.terminal.commands_view import print_commands, shell_lines
from tui.terminal.console import console, plain, print_json


def answer(flags: Flags, hints: Hints, config_path: Path, *, everything: bool, as_json: bool) -> None:
    asked = ask(flags, hints, optional_settings(config_path))
    unranked = []
    with console(stderr=True).status("") as status:
        for question in asked.questions:
            status.update(plain(f"Trying every system and layout for {question.model}"))
            unranked.append(make_plan(question))
    plans = ranked_plans(unranked)
    sentence = sentence_on_models(plans) if len(plans) > 1 else plans[0].sentence
    tested = plan_to_test(plans)
    if flags.write_config:
        advice, commands = write_experiment(flags.write_config, tested, asked, flags)
    else:
        advice, commands = next_step(tested, asked, flags)
    if as_json:
        extra = {
            "sentence": sentence,
            "models": list(map(model_cost, plans)),
            "needs": asked.needs,
            "api_provider": asked.api.provider,
            "assumed": asked.assumed,
            "warnings": asked.warnings,
            "config": flags.write_config,
            "next_steps": commands,
        }
        print_json(plans[0].model_dump() | extra)
        return
    screen = console()
    screen.print(plain(sentence, "bold"), plain(advice), sep="\n")
    for line in (line for command in commands for line in shell_lines(command)):
        screen.print(plain(line, "cyan"), soft_wrap=True)
    screen.print(render_plans(plans, tested, asked, shortlisted=not flags.models, everything=everything))
    if tested.best_fleet and (fleet := tested.best_fleet.fleet) and fleet.vllm_commands:
        screen.print("\nOn that fleet, this starts a replica:")
        print_commands(screen, fleet.deployment, fleet.vllm_commands)
