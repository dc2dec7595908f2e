"""Reaching an endpoint: headers, retries, timeouts, Azure, private authorities and proxies."""

from http.server import BaseHTTPRequestHandler

import openai
import pytest

from tests.support.servers.router import case, chat_body, pick
from tests.support.servers.upstream import BREAK, DONE, HANG, Script, completion, delta, event

BUSY = Script.json({"error": {"message": "slow down"}}, 429, {"retry-after-ms": "1"})
HELLO = chat_body()["messages"]


@pytest.mark.filterwarnings("ignore:deprecated")
def test_the_official_client_works_on_every_api(router):
    with openai.OpenAI(base_url=router.base_url, api_key="any", max_retries=0) as client:
        assert (
            client.chat.completions.create(model="big", messages=HELLO).choices[0].message.content == "Paris"
        )
        chunks = client.chat.completions.create(model="big", messages=HELLO, stream=True)
        assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "Paris"
        assert client.completions.create(model="big", prompt="Hi").choices[0].text == "Paris"
        assert client.responses.create(model="big", input="Hi").output_text == "Paris"
        assert [model.id for model in client.models.list()] == ["mock"]


def test_the_official_client_raises_on_a_cut_stream(router, api):
    api.queue(Script.stream(delta("Par")), Script.stream(event({"type": "response.created"})))
    with openai.OpenAI(base_url=router.base_url, api_key="any", max_retries=0) as client:
        with pytest.raises(openai.APIError, match="ended before the answer did"):
            list(client.chat.completions.create(model="big", messages=HELLO, stream=True))
        with pytest.raises(openai.APIError, match="ended before the answer did"):
            list(client.responses.create(model="big", input="Hi", stream=True))


def test_status_body_and_headers_of_an_error_pass_through(router, api):
    headers = {"retry-after": "7", "x-request-id": "req_1", "x-ratelimit-remaining-tokens": "0"}
    headers["x-long"] = "x" * 20_000
    api.queue(Script.json(b'{"error":  "as it was"}', 429, headers))
    response = router.chat(headers={"x-stainless-retry-count": "2"})
    assert (response.status_code, response.content) == (429, b'{"error":  "as it was"}')
    assert headers.items() <= response.headers.items()
    assert pick(router.task(response), "http_status client_retry served_by") == (429, 2, "api")


def test_an_unreadable_status_line_is_a_failed_call(router, api, monkeypatch):
    monkeypatch.setitem(BaseHTTPRequestHandler.responses, 403, ("Accès refusé", ""))
    api.queue(Script.json({"error": "no"}, 403))
    response = router.chat(headers=case("api"))
    assert (response.status_code, router.attempts(response)[0]["outcome"]) == (502, "error")


def test_each_retry_is_a_costed_attempt(router, api):
    api.queue(
        BUSY, Script.json({"error": "lost it", "usage": completion()["usage"]}, headers={"retry-after": "0"})
    )
    response = router.chat(headers=case("retrying"))
    assert response.json()["choices"]
    tries = [pick(each, "retry final outcome cost_usd") for each in router.attempts(response)]
    assert tries == [
        (0, False, "error", 0),
        (1, False, "error", pytest.approx(0.0045)),
        (2, True, "ok", pytest.approx(0.0045)),
    ]


@pytest.mark.parametrize(
    ("status", "headers", "tries"),
    [
        (503, {"retry-after": "0.001"}, 3),
        (429, {"retry-after": "Thu, 01 Jan 2015 00:00:00 GMT"}, 3),
        (429, {"retry-after-ms": "1", "retry-after": "3600"}, 3),
        (429, {"retry-after": "3600"}, 1),
        (500, {"x-should-retry": "false"}, 1),
        (400, {}, 1),
    ],
)
def test_what_is_retried(router, api, status, headers, tries):
    api.respond = lambda _: Script.json({"error": "no"}, status, headers)
    assert (router.chat(headers=case("retrying")).status_code, len(api.received)) == (status, tries)


def test_a_stream_is_retried_only_until_its_first_forwarded_byte(router, api):
    opening, soon = delta("", role="assistant"), {"retry-after": "0"}
    api.queue(Script.stream(opening, event({"error": "early"}), HANG, headers=soon))
    api.queue(Script.stream(opening, delta("Par"), BREAK, headers=soon))
    response = router.chat(headers=case("retrying"), stream=True)
    assert response.content.startswith(opening + delta("Par") + b'data: {"error"')
    assert [each["outcome"] for each in router.attempts(response)] == ["error", "truncated"]


def test_an_empty_answer_that_was_held_back_is_delivered(router, api):
    api.queue(Script.stream(delta(finish_reason="stop"), DONE))
    assert router.chat(headers=case("retrying"), stream=True).content == delta(finish_reason="stop") + DONE


def test_a_stale_connection_is_not_booked_against_the_endpoint(router, api):
    router.chat()
    api.queue(Script(before=BREAK))
    response = router.chat()
    assert (response.status_code, len(api.received)) == (200, 3)
    assert [each["outcome"] for each in router.attempts(response)] == ["ok"]


def test_a_fresh_connection_that_breaks_is(router, api):
    router.chat()
    api.respond = lambda _: Script(before=BREAK)
    response = router.chat()
    assert (response.status_code, len(api.received)) == (502, 3)
    assert [each["outcome"] for each in router.attempts(response)] == ["error"]


def test_keep_alive_comments_do_not_extend_the_timeout(router, api):
    api.queue(Script.stream(*[b": ping\n\n", 0.05] * 2000))
    response = router.chat(headers=case("impatient"), stream=True)
    assert b"timeout_s" in response.content
    assert router.attempts(response)[0]["outcome"] == "timeout"


def test_the_first_token_has_a_timeout_of_its_own_in_streams(router, api):
    api.queue(Script.stream(delta("", role="assistant"), HANG), Script.json(completion(), before=0.3))
    stalled = router.chat(headers=case("prompt"), stream=True)
    assert "first_token_timeout_s" in router.attempts(stalled)[0]["error"]
    assert router.chat(headers=case("prompt")).status_code == 200


def test_an_unreachable_baseline_is_named_with_the_remedy(router):
    response = router.chat(headers=case("gone"))
    assert response.status_code == 502
    assert "endpoint gone" in response.text
    assert "connection refused" in response.text
    assert "correct endpoints.gone.base_url" in router.log


def test_azures_client_keys_and_query(router, api):
    options = {"api_key": "mine", "api_version": "old", "default_headers": case("azure"), "max_retries": 0}
    with openai.AzureOpenAI(azure_endpoint=router.url, **options) as client:
        client.chat.completions.create(model="big", messages=HELLO)
        client.with_raw_response.embeddings.create(model="vectors", input="Hi")
    chat, embedding = api.received
    assert chat.path == "/openai/deployments/chat/chat/completions?api-version=2026-01-01"
    assert embedding.path == "/openai/deployments/vectors/embeddings?api-version=2026-01-01"
    assert (chat.headers["api-key"], chat.headers["x-team"]) == ("api-secret-1", "blue")
    assert "authorization" not in chat.headers


def test_a_clients_key_reaches_the_baseline_only_when_asked_for(router, api):
    for name in ("relay", "unpriced"):
        router.chat(headers=case(name) | {"authorization": "Bearer mine"})
    assert [each.headers.get("authorization") for each in api.received] == ["Bearer mine", None]


def test_a_private_authority_must_be_named(router):
    assert router.chat(headers=case("private")).status_code == 200
    assert "set ca_file" in router.chat(headers=case("untrusted")).json()["error"]["message"]


def test_an_http_proxy(router, api):
    assert router.chat(headers=case("proxied")).status_code == 200
    assert api.received[0].path == f"{router.settings.endpoints['proxied'].base_url}/chat/completions"


def test_a_file_larger_than_the_body_limit_passes_through(router, api):
    upload = bytes(range(256)) * 8192
    response = router.http.post("/v1/files?purpose=batch", files={"file": ("a.bin", upload)})
    chunked = router.http.put("/v1/files/a%2Fb", content=iter([b"one", b"two"]))
    assert response.json()["path"] == "/v1/files?purpose=batch"
    assert upload in api.received[0].body
    assert api.received[0].headers["content-type"].startswith("multipart/form-data")
    assert chunked.json() == {"path": "/v1/files/a%2Fb", "bytes": 6}
    assert pick(router.task(response), "api experiment http_status") == ("other", None, 200)
