"""A request in one form, whichever protocol carried it. Checks, the judge and translation all read this."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from msgspec import Struct

from router.protocols.documents import Document, write_json
from router.protocols.reply import ToolCall
from router.protocols.usage import TOKENS_PER_ATTACHMENT, TOKENS_PER_MESSAGE, estimate_tokens

FREE_TEXT_ARGUMENT = "input"
"""A tool that takes free text is offered, in other protocols, as a function with this one argument."""
_FREE_TEXT_SCHEMA = {
    "type": "object",
    "properties": {FREE_TEXT_ARGUMENT: {"type": "string"}},
    "required": [FREE_TEXT_ARGUMENT],
}


class UntranslatableError(ValueError):
    """A conversation holds something that the target protocol cannot express."""


class Message(NamedTuple):
    """A turn as plain text, for people and the judge to read."""

    role: str
    text: str


class Attachment(NamedTuple):
    kind: Literal["images", "audio", "files"]
    url: str = ""
    """A web address, or a `data:` URL that holds the content."""
    filename: str = ""
    detail: str = ""
    """The resolution at which an image is read, which decides its tokens."""


class PastCall(Struct, frozen=True, gc=False):
    """A tool call that the assistant made earlier in the conversation."""

    call_id: str
    call: ToolCall
    free_text: bool = False

    @property
    def json_arguments(self) -> str:
        arguments = self.call.arguments
        return write_json({FREE_TEXT_ARGUMENT: arguments}) if self.free_text else arguments or "{}"


class Tool(NamedTuple):
    name: str
    parameters: Document
    """The JSON schema of its arguments. It is empty if the tool takes none, or takes free text."""
    description: str = ""
    free_text: bool = False
    strict: bool = False

    @property
    def json_parameters(self) -> Document:
        return _FREE_TEXT_SCHEMA if self.free_text else self.parameters

    def as_function(self) -> Document:
        """Describe the tool as chat does, which is also how a model's template shows it."""
        fields = {"description": self.description, "parameters": self.json_parameters, "strict": self.strict}
        function = {"name": self.name} | {name: value for name, value in fields.items() if value}
        return {"type": "function", "function": function}


Part = str | Attachment


class ConversationTurn(Struct, gc=False):
    """One turn. It is a Struct because those are quick to make, and an agent's request has hundreds."""

    role: str
    """Usually system, developer, user, assistant or tool."""
    parts: list[Part]
    calls: list[PastCall] = []
    answers_call: str = ""
    """In a tool's turn, the id of the call that it answers."""
    reasoning: str = ""

    @property
    def text(self) -> str:
        if not self.parts:
            return ""
        if len(self.parts) == 1 and isinstance(only := self.parts[0], str):
            return only
        return "\n".join([part for part in self.parts if part and isinstance(part, str)])

    @property
    def attachments(self) -> list[Attachment]:
        return [part for part in self.parts if isinstance(part, Attachment)]

    def as_message(self) -> Message:
        """Spell out the turn's tool calls, and leave out its attachments and reasoning."""
        if not self.calls:
            return Message(self.role, self.text)
        calls = (f"{each.call.name}({each.call.arguments})" for each in self.calls)
        return Message(self.role, "\n".join(filter(None, (self.text, *calls))))


@dataclass(slots=True, kw_only=True)
class Conversation:
    turns: list[ConversationTurn]
    tools: list[Tool] = field(default_factory=list)
    tool_choice: str | None = None
    """auto, none or required. None leaves it to the endpoint."""
    forced_tool: str | None = None
    parallel_calls: bool | None = None
    json_schema: Document | None = None
    """The schema that the answer must follow. It is empty if any JSON will do."""
    schema_name: str = ""
    schema_description: str = ""
    strict_schema: bool = False
    max_output_tokens: int | None = None
    stop: list[str] = field(default_factory=list)
    reasoning_effort: str | None = None
    options: Document = field(default_factory=dict)
    """The request's fields that have the same name and meaning in every protocol, such as `temperature`."""

    @property
    def attachments(self) -> list[Attachment]:
        return [each for turn in self.turns for each in turn.attachments]

    def estimate_tokens(self) -> int:
        tokens = sum(estimate_tokens(turn.as_message().text) + TOKENS_PER_MESSAGE for turn in self.turns)
        tokens += sum(estimate_tokens(write_json(tool.as_function())) for tool in self.tools)
        return tokens + TOKENS_PER_ATTACHMENT * len(self.attachments)


def shared_options(body: Document) -> Document:
    """Pick the fields for `Conversation.options`. A sweep sets `ignore_eos` to fix an answer's length."""
    names = ("model", "stream", "temperature", "top_p", "ignore_eos")
    return {name: body[name] for name in names if body.get(name) is not None}
