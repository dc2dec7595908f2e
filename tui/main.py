"""The `breakeven` command."""

import os
import sys

import click

from models.errors import BreakevenError
from models.text import printable
from tui.commands.common.lazy_group import LazyGroup

# The summaries are kept here so that `--help` need not import any command.
COMMANDS = {
    "demo": "Run a whole experiment with no key, GPU or network.",
    "bill": "Show what you spend, from your providers' usage and cost exports.",
    "plan": "Estimate API, hosted, rented and owned costs with no config.",
    "init": "Write a short config.",
    "check": "Validate the config and probe each endpoint.",
    "serve": "Run the router.",
    "emulate": "Serve the config's emulated endpoints.",
    "workload": "Describe a workload or a trace.",
    "replay": "Send a file of requests through an experiment.",
    "grade": "Rerun the checks on stored answers.",
    "label": "Label answers, to test the judge.",
    "sweep": "Find the load at which an endpoint stops meeting the SLO.",
    "drill": "Watch an endpoint fail and recover under load.",
    "verdict": "Show the decision.",
    "dashboard": "Open the live dashboard.",
    "report": "Export the decision as HTML, PDF, Markdown, JSON, CSV or XLSX.",
    "predict": "Run the serving model on a table of cases.",
    "fabric": "List, compare, inspect and verify GPU fabrics.",
    "sql": "Query the ledger.",
    "ledger": "Compact, prune or export the ledger.",
}


class Application(LazyGroup):
    """The top-level group, which turns an expected failure into one message and an exit status."""

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BreakevenError as error:
            click.echo(f"Error: {printable(str(error))}", err=True)
            ctx.exit(error.exit_status)
        except BrokenPipeError:
            # The reader of our output, such as `head`, has gone. Python would fail again when it flushes at
            # exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(1)
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            remedy = "Check the path, its permissions and the free disk space."
            click.echo(printable(f"Error: {place}{error.strerror or error}. {remedy}"), err=True)
            ctx.exit(1)


@click.group(
    cls=Application,
    package="tui.commands",
    summaries=COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="breakeven", prog_name="breakeven")
def main() -> None:
    """Should you run your own GPUs? An answer from your own LLM traffic."""
