"""Emulated endpoints over real sockets."""

import json
import urllib.request
from contextlib import contextmanager

import openai
from prometheus_client.parser import text_string_to_metric_families

from router.emulator.launch import emulated
from tests.support.configs import settings_from

INSTANT = {"ttft_ms": 0, "tpot_ms": 0}
"""An `emulate` table for a managed API that takes no time."""


class Emulated:
    def __init__(self, endpoint):
        self.url, self.model = endpoint.base_url, endpoint.model
        self.client = openai.OpenAI(base_url=self.url, api_key="unused", max_retries=0)

    def chat(self, prompt="Hello", **fields):
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        return self.client.chat.completions.create(model=self.model, messages=messages, **fields)

    def text(self, prompt):
        return self.chat(prompt).choices[0].message.content

    def metric(self, name):
        with urllib.request.urlopen(self.url.removesuffix("/v1") + "/metrics") as response:
            families = text_string_to_metric_families(response.read().decode())
        return next(s.value for family in families for s in family.samples if s.name == f"vllm:{name}")

    def post(self, path, body, content_type="application/json"):
        """The status, headers and JSON of a reply to any bytes."""
        request = urllib.request.Request(self.url + path, body, {"content-type": content_type})
        try:
            response = urllib.request.urlopen(request)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, response.headers, json.load(response)


@contextmanager
def emulating(folder, document):
    """Yields an `Emulated` for each endpoint of this config, by name."""
    with emulated(settings_from(folder, document)) as settings:
        endpoints = {name: Emulated(endpoint) for name, endpoint in settings.endpoints.items()}
        yield endpoints
        for endpoint in endpoints.values():
            endpoint.client.close()
