import json
import re
import tomllib
from base64 import b64encode
from urllib.parse import quote

import pytest

from models.errors import InputError
from router.ledger.schema.rows import CheckResult, FeedbackRow, TextRow
from router.ledger.scrubbing import FigureScrubber, scrubbed_text_line
from router.privacy.scrubber import Scrubber
from router.processes.resident import ChildError, ResidentChild
from tests.support.configs import settings_from
from tests.support.ledgers import NOON, attempt, grading, task
from tests.support.outside import REPOSITORY

EMAIL = "zoë@example.com"
CARD = 4111111111111111
KEY = "k3y/with+signs=0123456789abcdef"
SCRUBBER = Scrubber((r"[\w.]+@[\w.]+\w", r"\b\d{16}\b"), keys=(KEY,), secrets=(KEY, "ollama"))


def test_the_replacement_is_taken_literally():
    assert Scrubber(SCRUBBER.patterns, r"\g<0>").text(f"to {EMAIL}.") == r"to \g<0>."


def test_json_stays_valid_and_its_escapes_hide_nothing():
    text = json.dumps({"note": f"a\n{EMAIL}", "card": 4111111111111111, EMAIL: 1.50, "n": 7})
    assert json.loads(SCRUBBER.text(text)) == {
        "note": "a\n[redacted]",
        "card": "[redacted]",
        "[redacted]": 1.5,
        "n": 7,
    }
    assert SCRUBBER.text(f"{{not json {EMAIL}") == "{not json [redacted]"


def test_every_place_that_holds_text_in_a_request_is_redacted():
    call = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": json.dumps({"id": EMAIL})}}
    body = {
        "user": EMAIL,
        "metadata": {"id": EMAIL},
        "instructions": EMAIL,
        "input": [EMAIL],
        "tools": [{"type": "function", "function": {"name": "f", "description": EMAIL}}],
        "messages": [
            {"role": "user", "name": EMAIL, "content": [{"type": "text", "text": EMAIL}]},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c1", "content": EMAIL},
        ],
        "vendor_extension": {"data": EMAIL, "id": EMAIL},
    }
    original = json.dumps(body)
    assert "example.com" not in json.dumps(SCRUBBER.document(body))
    assert json.dumps(body) == original


def test_a_greedy_pattern_leaves_the_protocol_working():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,abcd", "detail": "low"}}
    schema = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    body = {
        "model": "gpt",
        "temperature": 0.5,
        "messages": [{"role": "user", "content": [image, {"type": "text", "text": "hello"}]}],
        "response_format": {"type": "json_schema", "json_schema": {"name": "place", "schema": schema}},
    }
    redacted = Scrubber(("[a-z]+",), "#", model_names=frozenset({"gpt"})).document(body)
    expected = json.dumps(body).replace("hello", "#").replace("city", "#")
    assert re.fullmatch(re.escape(expected).replace("place", r"redacted_\w+"), json.dumps(redacted))


def test_every_field_that_may_quote_text_is_redacted_before_it_is_stored():
    calls = json.dumps([{"name": "f", "arguments": json.dumps({"to": EMAIL})}])
    text = TextRow(
        task_id="a",
        written_at=NOON,
        request_json=json.dumps({"messages": [{"role": "user", "content": EMAIL}]}),
        expected_json="4111111111111111",
        answer=EMAIL,
        tool_calls_json=calls,
        refusal=EMAIL,
    )
    for row in (
        task("a", tags=[EMAIL], requested_model=EMAIL, source_id=EMAIL),
        attempt("a", finish_reason=EMAIL, service_tier=EMAIL, usage_json=json.dumps({EMAIL: 1})),
        attempt("a", error="x " * 194 + EMAIL),
        attempt("a", error=f"bad request: {EMAIL}"),
        grading("a", results=[CheckResult(check="c", kind="contains", passed=False, reason=EMAIL)]),
        FeedbackRow(task_id="a", written_at=NOON, accepted=False, reason=EMAIL),
    ):
        assert "zo" not in repr(FigureScrubber(SCRUBBER).scrub(row))
    stored = json.loads(scrubbed_text_line(text, SCRUBBER))
    assert "example.com" not in repr(stored)
    assert json.loads(stored["expected_json"]) == "[redacted]"


@pytest.mark.parametrize(("pattern", "message"), [("(", "not a regular expression"), (r"\d*", "empty text")])
def test_a_bad_pattern_is_refused_with_the_config(tmp_path, pattern, message):
    with pytest.raises(InputError, match=f"storage.redact.*{message}"):
        settings_from(tmp_path, {"storage": {"redact": [pattern]}})


@pytest.mark.parametrize(
    ("text", "scrubbed"),
    [
        (rf'```json {{"note": "card:\n{CARD}\t"', r'```json {"note": "card:\n[redacted]\t"'),
        (rf"twice\\n{CARD}", r"twice\\n[redacted]"),
        (r"\ud83d\ude00 zo\u00eb\u0040example.com!", r"\ud83d\ude00 [redacted]!"),
        ("/?to=zoe%40example.com&x=%20", "/?to=[redacted]&x=%20"),
    ],
)
def test_escapes_hide_nothing_in_text_that_is_not_json(text, scrubbed):
    assert SCRUBBER.text(text) == scrubbed


def test_a_match_across_json_tokens_is_removed_and_the_json_stays_valid():
    assert json.loads(Scrubber((r'"pin": \d+',)).text('{"a": 1, "pin": 1234}')) == {
        "a": 1,
        "[redacted]": "[redacted]",
    }


def test_a_tools_input_gets_no_exemption_for_its_field_names():
    given = {"id": EMAIL, "status": EMAIL, "type": CARD, "a@b.cd": 1, "e@f.gh": 2, "seed": CARD}
    assert SCRUBBER.document({"type": "tool_use", "input": given})["input"] == {
        "id": "[redacted]",
        "status": "[redacted]",
        "type": "[redacted]",
        "[redacted]": 1,
        "[redacted] 2": 2,
    }


def test_call_ids_that_match_still_pair_up_and_settings_stay_numbers():
    calls = [{"type": "tool_use", "id": f"call_{number}"} for number in (1234, 5678)]
    body = {"max_tokens": 4096, "calls": calls, "result": {"type": "tool_result", "tool_use_id": "call_1234"}}
    scrubbed = Scrubber((r"1234|5678|4096",)).document(body)
    first, second = (call["id"] for call in scrubbed["calls"])
    assert (scrubbed["max_tokens"], scrubbed["result"]["tool_use_id"]) == (4096, first)
    assert first != second
    assert re.fullmatch(r"redacted_\w+", first)


@pytest.mark.parametrize(
    "at", ["&#64;", "&#064", "&#X40;", "&commat;", "&amp;#64;", r"\u0026#64;", "%26%2364;"]
)
def test_an_html_entity_hides_nothing_and_the_others_stay(at):
    text = f"&lt;b&gt; &nosuch; &#0;&#1; zo&euml;{at}ex&#97;mple.com&nbsp;&amp; more"
    assert SCRUBBER.text(text) == "&lt;b&gt; &nosuch; &#0;&#1; [redacted]&nbsp;&amp; more"


def test_a_pattern_that_names_an_entity_still_matches_behind_other_escapes():
    assert Scrubber((r"a@b&amp;c",)).text("see a%40b&amp;c") == "see [redacted]"


@pytest.mark.parametrize(
    "spelling",
    [
        *(KEY, quote(KEY, safe=""), KEY.replace("/", r"\/"), KEY[:24]),
        KEY.replace("/", "&#x2F;").replace("+", "&#43;").replace("=", "&equals;"),
    ],
)
def test_a_key_is_hidden_in_any_spelling(spelling):
    assert SCRUBBER.text(f"use {spelling} here") == "use <hidden> here"
    assert SCRUBBER.for_client(b"\xff " + spelling.encode()) == b"\xff <hidden>"
    assert Scrubber(keys=(KEY,)).could_change(spelling)


def test_a_placeholder_key_stays_in_prompts_and_a_client_loses_only_the_routers_keys():
    assert SCRUBBER.text("ollama or sk-learn-pipelines") == "ollama or sk-learn-pipelines"
    assert SCRUBBER.message("bad key ollama, or sk-proj-****abcd") == "bad key <hidden>, or <hidden>"
    error = f"{EMAIL} sk-proj-****abcd".encode()
    assert SCRUBBER.for_client(error) == error


def test_a_pattern_that_never_ends_costs_one_text_only():
    child, scrubber = ResidentChild(), Scrubber(("(a+)+b",))
    with pytest.raises(ChildError, match="processor time"):
        child.call(0.2, scrubber.text, "a" * 100)
    assert child.call(10, scrubber.text, "aab") == "[redacted]"
    child.close()


@pytest.mark.parametrize("pattern", [r'"pin": ?"?\d+', r'(?<="pin": )"?\d+', r"pin\W+\d+"])
@pytest.mark.parametrize("pin", [4321, "4321"])
def test_a_pattern_that_needs_the_key_beside_its_value_matches_in_objects_as_in_text(pattern, pin):
    given = {"pin": pin, "count": 1234}
    scrubbed = Scrubber((pattern,)).document({"input": given, "arguments": json.dumps(given)})
    assert "4321" not in json.dumps(scrubbed)
    assert scrubbed["input"]["count"] == json.loads(scrubbed["arguments"])["count"] == 1234


def test_a_key_beside_a_value_does_not_make_an_ordinary_pattern_take_more():
    message = {"role": "user", "content": f"Write to {EMAIL} today.", "note": f"{EMAIL} is hers."}
    assert Scrubber((r"\S+@\S+",)).document(message) == {
        "role": "user",
        "content": "Write to [redacted] today.",
        "note": "[redacted] is hers.",
    }


def attachments(content, media_type):
    data = b64encode(content).decode()
    return [
        {"type": "file", "file": {"filename": "a", "file_data": f"data:{media_type};base64,{data}"}},
        {"type": "input_file", "filename": "a", "file_data": data},
        {"type": "document", "source": {"type": "base64", "media_type": media_type, "data": data}},
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
@pytest.mark.parametrize(
    "media_type", ["text/csv", "text/plain;charset=utf-8", "application/json", "application/vnd.ms-excel", ""]
)
@pytest.mark.parametrize("repeats", [1, 50])
def test_text_in_an_attachment_is_scrubbed(encoding, media_type, repeats):
    given = attachments((f"Zoë,{EMAIL},{CARD}\n" * repeats).encode(encoding), media_type)
    expected = attachments(("Zoë,[redacted],[redacted]\n" * repeats).encode(encoding), media_type)
    assert SCRUBBER.document(given) == expected


@pytest.mark.parametrize(
    ("start", "media_type"), [(b"%PDF-1.4", "application/pdf"), (b"\x89PNG\r\n\x1a\n\0", "image/png")]
)
def test_a_binary_attachment_stays_whole(start, media_type):
    given = attachments(start + f" {CARD} ".encode() * 50, media_type)
    assert SCRUBBER.document(given) == given


def test_the_documented_card_pattern_matches_beside_any_letter():
    [line] = re.findall(r"^redact = .*", (REPOSITORY / "docs" / "ledger.md").read_text(), re.MULTILINE)
    scrubber = Scrubber(tuple(tomllib.loads(line)["redact"]))
    assert scrubber.text(f"卡号{CARD}。 card_{CARD} {CARD}0") == f"卡号[redacted]。 card_[redacted] {CARD}0"
