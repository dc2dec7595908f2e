"""The base of every type that is read from a config or written as JSON."""

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    # A field's docstring is its entry in the generated config reference and JSON schema.
    # A command uses few of the types, so each one's validator is built when it is first needed.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)
