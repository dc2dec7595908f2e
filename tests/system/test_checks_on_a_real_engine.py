import json

import pytest

from router.protocols.reply import Reply
from tests.support.cli import run
from tests.support.configs import write_config
from tests.support.grading import grade_once, settings_with
from tests.support.servers.engine import Engine

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def engine():
    with Engine("135m") as running:
        yield running


def test_check_finds_what_llama_cpp_can_and_cannot_do(engine, tmp_path):
    endpoint = {"base_url": engine.base_url, "model": engine.model, "price": {"input": 0, "output": 0}}
    (tmp_path / "long.csv").write_text("prompt\n" + "word " * 2500)
    config = write_config(tmp_path, {"endpoints": {"own": endpoint | {"body": {"temperature": 0}}}})
    result = run("check", "--config", config, "--workload", tmp_path / "long.csv", "--timeout", 200, "--json")
    notes = {note["probe"]: note for note in json.loads(result.stdout)["endpoints"]["own"]}
    assert [notes[probe]["status"] for probe in ("model", "usage", "streaming", "schema")] == ["ok"] * 4
    assert "--chat-template-file" in notes["tools"]["remedy"]
    assert "--ctx-size" in notes["length"]["remedy"] and result.exit_code == 1


async def test_a_real_server_takes_the_judges_request_and_is_metered(engine, tmp_path):
    """The model is far too small to judge. This tests the wire."""
    check = {"kind": "judge", "endpoint": "referee", "rubric": "Accept a right sum.", "temperature": 0}
    judge = {"base_url": engine.base_url, "model": engine.model}
    settings = settings_with(tmp_path, check | {"max_output_tokens": 64, "timeout_s": 200}, judge=judge)
    grade = await grade_once(settings, Reply("4"))
    [call] = grade.judge_calls
    assert (call.outcome, call.usage.input_tokens > 100) == ("ok", True)
    assert (grade.accepted is None) == (call.finish_reason == "length")
