"""Requests to OpenAI's older completions route, which continues a raw prompt. Its replies are like chat's."""

from router.protocols.conversation import Conversation, ConversationTurn
from router.protocols.dialects.chat_replies import SKIM, ChoiceDeltas, read_choices
from router.protocols.dialects.dialect import Deltas, Dialect, essence
from router.protocols.dialects.openai_requests import conversation_of, needs_of, read_parts, state_in_fields
from router.protocols.documents import Document, as_list
from router.protocols.reply import Reply
from router.settings.endpoint import Capability, Endpoint


class CompletionsDialect(Dialect):
    api = "completions"
    path = "/completions"
    skim = SKIM
    prompt_fields = ("prompt",)
    limit_fields = ("max_completion_tokens", "max_tokens")
    usage_on_request = True
    translatable = False
    """A chat template around a raw prompt would make it another task."""

    def read(self, body: Document) -> Conversation:
        return conversation_of(body, [ConversationTurn("user", read_parts(body.get("prompt")))], [])

    def read_reply(self, body: Document) -> Reply:
        return read_choices(body)

    def deltas(self, choices: int) -> Deltas:
        return ChoiceDeltas(choices)

    def opening(self, body: Document) -> list[tuple[object, object]]:
        return [("user", essence(body.get("prompt")))]

    def why_unmirrorable(self, body: Document) -> str | None:
        return state_in_fields(body)

    def needs(self, body: Document) -> set[Capability]:
        return needs_of(body, []) | {"completions"}

    def with_opening(self, body: Document, text: str) -> Document:
        prompt = body["prompt"]
        return {**body, "prompt": text + prompt if isinstance(prompt, str) else prompt}

    def prepare(self, body: Document, endpoint: Endpoint, *, copy: bool) -> None:
        if copy:
            body.pop("service_tier", None)

    def with_turns(self, settings: Document, turns: list[Document]) -> Document:
        texts = (ConversationTurn("user", read_parts(turn.get("content"))).text for turn in turns)
        return {**settings, "prompt": "\n".join(texts)}

    def prompt_count(self, body: Document) -> int:
        """Count the prompts. A request may list several, but a list of token ids is one."""
        prompts = as_list(body.get("prompt"))
        return len(prompts) if prompts and not isinstance(prompts[0], int) else 1
