"""The shape of the source that docs/architecture.md promises."""

import ast
import configparser
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]
MODULES = [path for package in ("models", "router", "tui") for path in (ROOT / package).rglob("*.py")]
FOLDERS = sorted({path.parent for path in MODULES})


def test_a_class_name_means_one_thing():
    places = defaultdict(list)
    for path in MODULES:
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.ClassDef):
                places[node.name.lstrip("_")].append(str(path.relative_to(ROOT)))
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}


def test_every_folder_says_what_it_is_for():
    docstrings = {
        folder: ast.get_docstring(ast.parse((folder / "__init__.py").read_text())) for folder in FOLDERS
    }
    assert [folder for folder, docstring in docstrings.items() if not docstring] == []


def test_every_folder_with_a_sibling_has_a_place_in_the_layers():
    contracts = configparser.ConfigParser()
    contracts.read(ROOT / ".importlinter")
    layered = {
        ROOT.joinpath(*contract.get("containers", "").split("."), name)
        for contract in contracts.values()
        for name in contract.get("layers", "").replace("|", " ").split()
    }
    with_siblings = [each for each in FOLDERS if sum(other.parent == each.parent for other in FOLDERS) > 1]
    assert [folder for folder in with_siblings if folder not in layered] == []
