import anthropic
import pytest

from tests.support.agents import WEATHER_TOOL, messages_body
from tests.support.servers.emulator import INSTANT, emulating
from tests.support.servers.upstream import Script, Upstream, completion


@pytest.fixture(scope="module")
def clients(tmp_path_factory):
    with Upstream() as source:
        call = {"function": {"name": "weather", "arguments": '{"city": "Paris"}'}}
        choice = {"message": {"content": "Looking.", "tool_calls": [call]}, "finish_reason": "tool_calls"}
        source.respond = lambda received: Script.json(
            completion() | {"choices": [choice]} if received.path.endswith("/chat/completions") else {}
        )
        endpoints = {
            "filler": {"model": "claude-big", "emulate": INSTANT | {"output_tokens": 5}},
            "relayed": {"model": "claude-big", "emulate": INSTANT | {"answers_from": "source"}},
            "source": {"model": "small", "base_url": source.base_url},
        }
        with emulating(tmp_path_factory.mktemp("messages"), {"endpoints": endpoints}) as running:
            urls = {name: each.url.removesuffix("/v1") for name, each in running.items()}
            made = {name: anthropic.Anthropic(base_url=url, api_key="unused") for name, url in urls.items()}
            yield made
            for client in made.values():
                client.close()


def whole_and_streamed(client, **fields):
    with client.messages.stream(**messages_body(**fields)) as events:
        return client.messages.create(**messages_body(**fields)), events.get_final_message()


def test_anthropics_client_reads_the_same_message_whole_and_streamed(clients):
    asked = messages_body(system="Be brief.")
    del asked["max_tokens"]
    counted = clients["filler"].messages.count_tokens(**asked).input_tokens
    for reply in whole_and_streamed(clients["filler"], system="Be brief."):
        assert (reply.content[0].text, reply.stop_reason) == (" the" * 5, "end_turn")
        assert (reply.usage.input_tokens, reply.usage.output_tokens) == (counted, 5)
    assert clients["filler"].messages.create(**messages_body(max_tokens=2)).stop_reason == "max_tokens"


def test_a_chat_engine_can_write_the_answers_and_call_tools(clients):
    for reply in whole_and_streamed(clients["relayed"], tools=[WEATHER_TOOL], max_tokens=200):
        said, call = reply.content
        assert (said.text, call.name, call.input) == ("Looking.", "weather", {"city": "Paris"})
        assert reply.stop_reason == "tool_use"


def test_errors_have_anthropics_shape(clients):
    with pytest.raises(anthropic.NotFoundError) as raised:
        clients["filler"].messages.create(**messages_body(model="another"))
    assert raised.value.body["error"]["type"] == "not_found_error"
