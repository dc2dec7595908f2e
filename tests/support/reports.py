"""Decisions for reports to draw, and each format read back as its reader would see it."""

import csv
import io
import json
import tempfile
from dataclasses import replace
from functools import cache
from html.parser import HTMLParser
from pathlib import Path

import openpyxl
from markdown_it import MarkdownIt

from models.decision.decide import decide
from models.decision.results.decision import Decision
from models.economics.costs import Costs
from router.evidence.examples import Example, ExampleAnswer, TaskLine
from router.protocols.conversation import Message
from tests.support import evidence
from tui.report.write import write_report

CASES = ("justified", "not_justified", "undecided")

HOSTILE = {
    "billing": "=1+1|<script>alert(1)</script>",
    "search": "*a* [b](c) ![d](e) `f` #g $h$",
    "triage": "\x1b[2J\u202e#panic()\x00",
    "final_number": "@SUM(A1) {{7*7}} &amp;",
    "acme": '+q</text><img src=x>"\\',
    "pcie-box": "<r><t>p</t></r>",
    "systemctl stop vllm": "-cmd\n# h\n| a |",
}
"""A tag, reason, quote, deployment or fault of `hostile()`, and what it is called instead."""
HOSTILE_ANSWER = "=HYPERLINK(A1)\n```\n</pre><img src=x onerror=alert(1)>\n\x1b]0;t\x07 #eval(1) \uffff"
HOSTILE_EXAMPLE = Example(
    TaskLine("t1", 0, ("<b>tag</b>",), {"api": False}),
    (Message("user", "</style><h1>prompt</h1>"),),
    "{=2*3}",
    (ExampleAnswer("api", False, HOSTILE_ANSWER, ("check: <i>quoted</i> www.example.com @someone",), False),),
)


@cache
def hostile():
    found, scenario = evidence.justified()
    scenario = replace(
        scenario,
        costs=Costs(quotes={"acme": {"system": "hgx-h100", "purchase_usd": 200_000}}),
        deployments={"nvswitch": evidence.NVSWITCH, "pcie-box": evidence.PCIE},
    )
    text = decide(found, scenario).model_dump_json()
    for name, payload in HOSTILE.items():
        assert name in text
        text = text.replace(name, json.dumps(payload)[1:-1])
    return Decision.model_validate_json(text)


@cache
def emulated():
    found = evidence.evidence(emulated=True, sweeps=[evidence.sweep(emulated=True)])
    return decide(found, evidence.scenario())


def written(decision, suffix, examples=()):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"report{suffix}"
        write_report(decision, path, examples)
        return path.read_bytes()


class Page(HTMLParser):
    """`text` is all that shows, `rows` the cells of each table row, and `tags` every element's name."""

    def __init__(self, html):
        super().__init__()
        self.parts, self.rows, self.tags, self._cell = [], [], set(), None
        self.feed(html)
        self.text = " ".join("".join(self.parts).split())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.parts += [] if tag == "code" else [" "]
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self._cell = len(self.parts)

    def handle_endtag(self, tag):
        if tag in ("td", "th"):
            self.rows[-1].append(" ".join("".join(self.parts[self._cell :]).split()))

    def handle_data(self, data):
        self.parts += [] if self.cdata_elem == "style" else [data]


def markdown_page(content):
    return Page(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(content.decode()))


def csv_rows(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def workbook(content, *, results=True):
    return openpyxl.load_workbook(io.BytesIO(content), data_only=results)


def row_of(sheet, label):
    """The filled cells after the first that is named so."""
    row = next(row for row in sheet.iter_rows(values_only=True) if row[0] == label)
    return [value for value in row[1:] if value is not None]


def shown_text(content, suffix):
    if suffix == ".html":
        return Page(content.decode()).text
    if suffix == ".md":
        return markdown_page(content).text
    if suffix == ".csv":
        values = [value for row in csv_rows(content) for value in row.values()]
    else:
        values = [value for sheet in workbook(content) for row in sheet.values for value in row if value]
    return " ".join(" ".join(map(str, values)).split())
