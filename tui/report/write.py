"""Write a Decision to a file, whole or not at all."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from models.decision.results.decision import Decision
from models.errors import InputError
from models.portfolio.results import PortfolioDecision
from router.evidence.examples import Example
from router.files.disk import draft_beside, sync
from tui.report.content.compose import compose
from tui.report.content.whole_bill import compose_whole_bill

SUFFIXES = (".html", ".pdf", ".md", ".json", ".csv", ".xlsx")
# Workloads and exports have these suffixes too, and a slip of the name must not destroy one.
_OPENINGS = {".csv": b"section", ".json": b'"schema_version"'}
_OTHER_SPELLINGS = {".htm": ".html", ".markdown": ".md"}


def write_report(
    decision: Decision | PortfolioDecision,
    path: Path,
    examples: Sequence[Example] = (),
    experiments: Mapping[str, Decision] | None = None,
) -> None:
    """Write the format that the suffix names, replacing an older report of that name.

    A report on the whole bill takes the evidence for its later pages from each of `experiments`.
    """
    content = _render(
        check_destination(path, with_examples=bool(examples)), decision, examples, experiments or {}
    )
    target = path.resolve()
    try:
        with draft_beside(target) as draft:
            draft.write_bytes(content)
            # A report is for passing on, but prompts and answers are as private as the ledger.
            draft.chmod(0o600 if examples else _usual_mode(target))
            sync(draft)
            draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def check_destination(path: Path, *, with_examples: bool) -> str:
    """Check that a report can be written to `path`, before any work is done, and return its format's
    suffix."""
    suffix = _OTHER_SPELLINGS.get(path.suffix.lower(), path.suffix.lower())
    if suffix not in SUFFIXES:
        raise InputError(
            f"{path}: the suffix picks the format. End the name in one of {', '.join(SUFFIXES)}."
        )
    if suffix == ".json" and with_examples:
        raise InputError(f"{path}: JSON holds the decision alone. Drop --examples, or pick another format.")
    if not path.resolve().parent.is_dir():
        raise InputError(f"The folder {path.parent} does not exist. Make it, or write the report elsewhere.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file. Choose another name.")
    if suffix in _OPENINGS and path.exists() and not _is_report(path, suffix):
        raise InputError(f"{path} exists and is not a report. Choose another name, or delete it first.")
    return suffix


def _is_report(path: Path, suffix: str) -> bool:
    with path.open("rb") as file:
        opening = file.read(100)
    return not opening or _OPENINGS[suffix] in opening


def _usual_mode(path: Path) -> int:
    """Return the mode of the file being replaced, or else one that lets the folder's readers read it."""
    return path.stat().st_mode & 0o777 if path.exists() else 0o600 | (path.parent.stat().st_mode & 0o044)


def _render(
    suffix: str,
    decision: Decision | PortfolioDecision,
    examples: Sequence[Example],
    experiments: Mapping[str, Decision],
) -> bytes:
    """Render one format, importing only the libraries that it needs."""
    if suffix == ".json":
        return (json.dumps(decision.model_dump(mode="json"), indent=2) + "\n").encode()
    if isinstance(decision, Decision):
        report, single = compose(decision, examples), decision
    else:
        report, single = compose_whole_bill(decision, experiments, examples), None
    if suffix == ".html":
        from tui.report.html import render_html

        return render_html(report)
    if suffix == ".pdf":
        from tui.report.pdf import render_pdf

        return render_pdf(report)
    if suffix == ".xlsx":
        from tui.report.xlsx.workbook import render_xlsx

        return render_xlsx(report, decision.date, single)
    if suffix == ".csv":
        from tui.report.csv import render_csv

        return render_csv(report)
    from tui.report.markdown import render_markdown

    return render_markdown(report)
