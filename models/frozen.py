"""The base of every type that is read from a config or written as JSON."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    # A field's docstring is its entry in the generated config reference and JSON schema.
    # A command uses few of the types, so each one's validator is built when it is first needed.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        # An update is not validated, and numpy's floats would compare to booleans that are not Python's.
        plain = {
            key: float(each) if isinstance(each, float) else each for key, each in (update or {}).items()
        }
        return super().model_copy(update=plain, deep=deep)
