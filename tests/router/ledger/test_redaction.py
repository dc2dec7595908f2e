import json

import pytest

from models.errors import InputError
from router.ledger.redaction import redact_document, redact_request, redact_row, redact_text
from router.ledger.schema.rows import CheckResult, FeedbackRow, TextRow
from router.settings.storage import Storage
from tests.support.configs import settings_from
from tests.support.ledgers import NOON, attempt, grading

EMAIL = "zoë@example.com"
STORAGE = Storage(redact=(r"[\w.]+@[\w.]+\w", r"\b\d{16}\b"))


def test_the_replacement_is_taken_literally():
    assert redact_text(f"to {EMAIL}.", Storage(redact=STORAGE.redact, redact_with=r"\g<0>")) == r"to \g<0>."


def test_json_stays_valid_and_its_escapes_hide_nothing():
    text = json.dumps({"note": f"a\n{EMAIL}", "card": 4111111111111111, EMAIL: 1.50, "n": 7})
    assert json.loads(redact_document(text, STORAGE)) == {
        "note": "a\n[redacted]",
        "card": "[redacted]",
        "[redacted]": 1.5,
        "n": 7,
    }
    assert redact_document(f"{{not json {EMAIL}", STORAGE) == "{not json [redacted]"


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
    assert "example.com" not in json.dumps(redact_request(body, STORAGE))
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
    redacted = redact_request(body, Storage(redact=("[a-z]+",), redact_with="#"))
    assert json.dumps(redacted) == json.dumps(body).replace("hello", "#")
    assert redact_request(body, Storage()) is body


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
        text,
        attempt("a", error=f"bad request: {EMAIL}"),
        grading("a", results=[CheckResult(check="c", kind="contains", passed=False, reason=EMAIL)]),
        FeedbackRow(task_id="a", written_at=NOON, accepted=False, reason=EMAIL),
    ):
        assert "example.com" not in repr(redact_row(row, STORAGE))
    assert json.loads(redact_row(text, STORAGE).expected_json) == "[redacted]"


@pytest.mark.parametrize(("pattern", "message"), [("(", "not a regular expression"), (r"\d*", "empty text")])
def test_a_bad_pattern_is_refused_with_the_config(tmp_path, pattern, message):
    with pytest.raises(InputError, match=f"storage.redact.*{message}"):
        settings_from(tmp_path, {"storage": {"redact": [pattern]}})
