"""An experiment's `checks`: what an answer must pass to be accepted."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, ConfigDict, Field, JsonValue, field_validator, model_validator

from models.errors import suggest
from models.frozen import Frozen
from models.text import tag_name
from router.settings.field_types import ConfigPath, EnvName


class BaseCheck(Frozen):
    name: str | None = Field(default=None, min_length=1)
    """The name of this check in the ledger and in reports. The default is its kind."""
    tags: tuple[str, ...] = ()
    """Check only the tasks that have one of these tags."""
    except_tags: tuple[str, ...] = ()
    """Leave out the tasks that have one of these tags."""

    def covers(self, tags: Iterable[str]) -> bool:
        present = set(map(tag_name, tags))
        chosen = not self.tags or not present.isdisjoint(map(tag_name, self.tags))
        return chosen and present.isdisjoint(map(tag_name, self.except_tags))


class Finished(BaseCheck):
    """The reply is complete and not empty. It applies to every task, listed or not."""

    kind: Literal["finished"]
    allow_length: bool = False
    """Accept an answer that the token limit cut off, for tasks that set a low limit on purpose."""


class JsonSchema(BaseCheck):
    """The answer is JSON that fits a schema. A code fence around the JSON fails. Patterns are read as
    ECMA-262, and a `$ref` to another document is never fetched."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    kind: Literal["json_schema"]
    schema_: dict[str, Any] | ConfigPath | None = Field(default=None, alias="schema")
    """The schema, or the path of a JSON file that holds it. The default is the schema in the request."""


class Contains(BaseCheck):
    """The answer contains a text. An expected answer must appear at least once as whole words, without a
    hedge or a denial. A word of five letters or more may have an ending of up to three. A number must be
    whole too: 8 is not found in 18, -8 or 1/8, but 1000 is found in 1,000. Scripts that put no space between
    words match anywhere."""

    kind: Literal["contains"]
    text: str | None = Field(default=None, min_length=1)
    """The text to look for. The default is the task's expected answer."""
    ignore_case: bool = True
    """Treat upper and lower case alike."""


class Exact(BaseCheck):
    """The answer equals a text, apart from spacing."""

    kind: Literal["exact"]
    text: str | None = Field(default=None, min_length=1)
    """The text that the answer must equal. The default is the task's expected answer."""
    ignore_case: bool | None = None
    """Treat upper and lower case alike. By default an expected answer is compared without its letter case
    and the punctuation around it, and a fixed `text` is compared with both."""


class FinalNumber(BaseCheck):
    """The last number in the answer equals the last number in the expected answer. It reads 1,234.5, 1.234,5
    and 1 234,5 alike, but reads 1.234 as 1234 only among words that are not English. It skips the digits in
    m^2, CO2 and [1]. If a whole number is expected, it also skips fractions that the last sentence repeats
    from the question. "72 million" counts as 72 only if the question speaks of millions. A conversion, such
    as "1.2 hours or 72 minutes", is not a hedge."""

    kind: Literal["final_number"]
    tolerance: float = Field(default=0, ge=0)
    """The absolute difference allowed."""


class Regex(BaseCheck):
    """A regular expression matches somewhere in the answer."""

    kind: Literal["regex"]
    pattern: str = Field(min_length=1)
    """The expression, in Python's syntax. If it has a group named `answer`, that group must equal the
    task's expected answer."""
    must_match: bool = True
    """Set this to false to reject the answers that match."""

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"this is not a regular expression: {error}") from None
        return pattern


class MultipleChoice(BaseCheck):
    """The answer picks the expected choice, by its label or its text."""

    kind: Literal["multiple_choice"]
    choices: str = Field(default="ABCDEFGHIJ", pattern="^[A-Z]{2,26}$")
    """The letters that can be chosen, unless the question labels its options in another way."""


class JsonField(BaseCheck):
    """A field of a JSON answer has the expected value."""

    kind: Literal["json_field"]
    field: str = Field(min_length=1)
    """The path of the field, such as `order.items.0.sku`."""
    value: JsonValue = None
    """The value that the field must have. The default is the expected answer or, if that is JSON, the same
    field of it. An expected answer is compared without its letter case and the punctuation around it, but a
    fixed value must match exactly."""


class ValidToolCall(BaseCheck):
    """Each tool call names an offered tool and fits its parameters, and `tool_choice` is obeyed."""

    kind: Literal["valid_tool_call"]
    required: bool = False
    """Reject an answer with no call, even where the request leaves the choice to the model."""


class SameToolCall(BaseCheck):
    """The answer makes the same tool calls as a second call to the baseline does."""

    kind: Literal["same_tool_call"]
    arguments: bool = True
    """Compare the arguments as well as the tools' names."""


class SameAnswer(BaseCheck):
    """The answer says the same as a second call to the baseline does."""

    kind: Literal["same_answer"]
    compare: Literal["text", "final_number", "multiple_choice"] = "text"
    """What must agree. `text` ignores case and spacing, and compares JSON by value."""


class Refusal(BaseCheck):
    """The model did not decline the task: the reply has no `refusal` field, and does not open with a
    refusal."""

    kind: Literal["refusal"]
    phrases: tuple[Annotated[str, Field(min_length=1)], ...] = ()
    """More phrases that mark a refusal near the start of an answer. The built-in ones are English."""
    should_refuse: bool = False
    """Accept only refusals, for tasks that must be declined."""


class Program(BaseCheck):
    """Your own program grades the answer, reading and writing one JSON line for each."""

    kind: Literal["program"]
    command: tuple[str, ...] = Field(min_length=1)
    """The program and its arguments. No shell is involved."""
    folder: ConfigPath = Field(default=".", validate_default=True)
    """The folder that the program runs in. The default is the config's folder."""
    timeout_s: float = Field(default=10, gt=0, le=3600)
    """The time allowed for one answer. After it, the program is restarted and the task is ungraded. If the
    program runs the model's code, give that code a shorter limit and reject it when it overruns."""
    processes: int = Field(default=1, ge=1, le=64)
    """How many copies may run at once."""
    pass_env: tuple[EnvName, ...] = ()
    """The variables that hold the router's keys and that the program needs too. The others are removed from
    its environment."""


class Judge(BaseCheck):
    """A model grades the answer against a rubric, without knowing who wrote it. It sees one redacted
    conversation and answer at a time, and is not asked about an answer that another check rejected. A task
    with images, audio or files is left ungraded unless it has an expected answer."""

    kind: Literal["judge"]
    endpoint: str
    """The endpoint that judges. It receives the prompts and answers of sampled tasks."""
    rubric: str | None = Field(default=None, min_length=1)
    """A description of what makes an answer acceptable. The default accepts an answer that the sender could
    use as it stands, and gives no credit for length or confidence."""
    rubric_file: ConfigPath | None = None
    """A file that holds the rubric."""
    budget_usd: float = Field(default=10, ge=0)
    """The most that this judge may spend on this experiment in all. After that, tasks are left ungraded."""
    max_calls: int = Field(default=20_000, ge=0)
    """The most calls that this judge may get in all. This also limits a judge that has no price."""
    max_output_tokens: int = Field(default=1024, ge=16)
    """The most tokens in one judgement, including reasoning."""
    max_input_chars: int = Field(default=120_000, ge=1000)
    """The most characters that the judge is shown. A longer conversation and answer are left ungraded."""
    temperature: float | None = Field(default=None, ge=0, le=2)
    """The judge's temperature. Set 0 if the model allows it. None is sent by default, since reasoning
    models refuse it."""
    timeout_s: float = Field(default=60, gt=0)
    """The time allowed for one judgement."""
    concurrency: int = Field(default=8, ge=1)
    """The most judgements that each process runs at once."""

    @model_validator(mode="after")
    def _one_rubric(self) -> Self:
        if self.rubric and self.rubric_file:
            raise ValueError("give rubric or rubric_file, not both")
        return self


Rule = (
    JsonSchema
    | Contains
    | Exact
    | FinalNumber
    | Regex
    | MultipleChoice
    | JsonField
    | ValidToolCall
    | SameToolCall
    | SameAnswer
    | Refusal
)
"""The checks that Breakeven computes itself from an answer's text."""

AnyCheck = Finished | Rule | Program | Judge
KINDS: tuple[str, ...] = tuple(
    get_args(each.model_fields["kind"].annotation)[0] for each in get_args(AnyCheck)
)


def _known_kind(check: object) -> object:
    if isinstance(check, str):
        check = {"kind": check}
    if isinstance(check, dict) and (kind := check.get("kind")) not in KINDS:
        if kind == "feedback":
            raise ValueError(
                "feedback needs no entry here. Send it to POST /v1/feedback; only the answer that was served "
                "gets any, so it is compared between the groups of a canary and never within a pair"
            )
        problem = "a check needs a kind" if kind is None else f"no check is of kind {kind!r}"
        raise ValueError(f"{problem}. {suggest(str(kind or ''), KINDS)}")
    return check


Check = Annotated[AnyCheck, Field(discriminator="kind"), BeforeValidator(_known_kind)]
