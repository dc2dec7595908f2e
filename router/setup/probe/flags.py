"""The server flag that fixes each fault, for the engine that `/v1/models` names as the owner."""

from typing import Literal

Fault = Literal["name", "template", "usage", "cache", "reasoning", "tools", "schema", "context"]

_ENGINES = {"vllm": "vLLM", "sglang": "SGLang", "llamacpp": "llama.cpp"}
_FLAGS: dict[Fault, dict[str, str]] = {
    "name": {
        "vllm": "--served-model-name {value}",
        "sglang": "--served-model-name {value}",
        "llamacpp": "--alias {value}",
    },
    "template": {
        "vllm": "--chat-template FILE",
        "sglang": "--chat-template FILE",
        "llamacpp": "--chat-template-file FILE",
    },
    "usage": {"vllm": "--enable-force-include-usage"},
    "cache": {"vllm": "--enable-prompt-tokens-details", "sglang": "--enable-cache-report"},
    "reasoning": {
        "vllm": "--reasoning-parser NAME",
        "sglang": "--reasoning-parser NAME",
        "llamacpp": "--reasoning-format deepseek",
    },
    "tools": {
        "vllm": "--enable-auto-tool-choice --tool-call-parser NAME (llama3_json for Llama 3.1, say)",
        "sglang": "--tool-call-parser NAME",
        "llamacpp": "--jinja and a --chat-template-file that knows tools",
    },
    "schema": {"vllm": "--structured-outputs-config.backend auto"},
    "context": {
        "vllm": "--max-model-len {value}",
        "sglang": "--context-length {value}",
        "llamacpp": "a --ctx-size of {value} for each --parallel slot",
    },
}


def flag_advice(fault: Fault, engine: str | None, value: object = "") -> str:
    """Say which flag fixes a fault, or return "" if there is none. An unknown engine is taken to be vLLM."""
    flag = _FLAGS[fault].get(engine if engine in _ENGINES else "vllm", "").format(value=value)
    if not flag:
        return ""
    return (
        f"Start {_ENGINES[engine]} with {flag}."
        if engine in _ENGINES
        else f"If it is vLLM, start it with {flag}."
    )


def is_engine(owner: str | None) -> bool:
    """Say whether the owner that `/v1/models` names is a self-hosted inference engine."""
    return owner in _ENGINES
