import openai
import pytest

from models.errors import InputError
from tests.support.servers.emulator import INSTANT, emulating
from tests.support.servers.upstream import Script, Upstream, completion


def relay(source, **keys):
    return {"model": "m", "emulate": {**INSTANT, "answers_from": source}, **keys}


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("relay")
    (folder / ".env").write_text("SOURCE_KEY=sk-of-the-source")
    with Upstream() as upstream:
        source = {"model": "real", "base_url": upstream.base_url, "api_key_env": "SOURCE_KEY"}
        with emulating(folder, {"endpoints": {"source": source, "relay": relay("source")}}) as served:
            yield upstream, served["relay"]


def test_the_sources_text_and_counts_are_streamed(pair):
    upstream, emulator = pair
    upstream.queue(Script.json(completion("Paris")))
    stream = emulator.chat(stream=True, stream_options={"include_usage": True})
    *chunks, last = stream
    assert "".join(chunk.choices[0].delta.content for chunk in chunks) == "Paris"
    assert (last.usage.prompt_tokens, last.usage.completion_tokens) == (1000, 100)
    assert "x-breakeven-usage" not in stream.response.headers
    sent = upstream.received[-1]
    assert sent.json == {"model": "real", "messages": [{"role": "user", "content": "Hello"}], "store": False}
    assert sent.headers["authorization"] == "Bearer sk-of-the-source"


def test_tool_calls_pass_and_missing_counts_are_estimated(pair):
    upstream, emulator = pair
    reply = completion(None, usage=None, finish_reason="tool_calls")
    reply["choices"][0]["message"]["tool_calls"] = [{"function": {"name": "look_up", "arguments": "{}"}}]
    upstream.queue(Script.json(reply))
    stream = emulator.chat(stream=True)
    choice = list(stream)[-1].choices[0]
    assert (choice.delta.tool_calls[0].function.name, choice.finish_reason) == ("look_up", "tool_calls")
    assert stream.response.headers["x-breakeven-usage"] == "estimated"


def test_the_sources_failure_is_passed_on_without_its_key(pair):
    upstream, emulator = pair
    upstream.queue(Script.json({"error": {"message": "Wrong key sk-of-the-source"}}, status=401))
    with pytest.raises(openai.AuthenticationError, match=r"writes these answers.*Wrong key") as failure:
        emulator.chat()
    assert "sk-of-the-source" not in str(failure.value)


@pytest.mark.parametrize(
    ("endpoints", "words"),
    [
        ({"a": relay("b"), "b": relay("a")}, "circle: b -> a -> b"),
        ({"a": relay("nobody")}, "'nobody', which is not defined"),
    ],
)
def test_a_broken_chain_is_refused(tmp_path, endpoints, words):
    with pytest.raises(InputError, match=words), emulating(tmp_path, {"endpoints": endpoints}):
        pass
