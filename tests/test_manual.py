import re
import shlex
import tomllib

import click
import pytest
from pydantic import ValidationError

from router.settings.settings import Settings
from scripts import write_reference
from tests.support.manual import PAGES, blocks
from tui.main import main


@pytest.mark.parametrize("page", write_reference.PAGES)
def test_a_generated_page_is_current(page):
    written = (write_reference.DOCS / page).read_text()
    assert written == write_reference.PAGES[page](), "run python -m scripts.write_reference"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere_and_the_readme_leads_to_every_page():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)(?:#([^)]*))?\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, path, anchor))
    assert broken == []
    assert [page.name for page in PAGES[1:] if f"{page.name})" not in PAGES[0].read_text()] == []


def test_commands_that_need_real_endpoints_have_real_flags():
    examples = [block.replace("\\\n", "") for page in PAGES for block in blocks(page, "console")]
    lines = [line for example in examples for line in example.splitlines()]
    commands = [shlex.split(line, comments=True)[2:] for line in lines if line.startswith("$ breakeven ")]
    assert len(commands) > 10
    for words in commands:
        command = main
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), words.pop(0))
        assert command.make_parser(click.Context(command)).parse_args(words)[1] == []


def test_config_examples_use_only_known_keys():
    examples = [tomllib.loads(block) for page in PAGES for block in blocks(page, "toml")]
    assert len(examples) > 10
    for example in examples:
        whole = (
            example if example.keys() <= Settings.model_fields.keys() else {"experiments": {"one": example}}
        )
        try:
            Settings.model_validate(whole)
        except ValidationError as error:
            assert [each["loc"] for each in error.errors() if each["type"] == "extra_forbidden"] == []
