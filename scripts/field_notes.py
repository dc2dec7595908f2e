"""Read the docstrings that stand under the fields of a class.

pydantic could do this as each class is defined, but reading the source would then delay every command.
"""

import ast
import inspect
import textwrap
from itertools import pairwise


def field_notes(model: type) -> dict[str, str]:
    """Return each documented field's docstring, by name. Inherited fields are included."""
    notes: dict[str, str] = {}
    for each in reversed(model.__mro__):
        if each.__module__.startswith(("models.", "router.")):
            [definition] = ast.parse(textwrap.dedent(inspect.getsource(each))).body
            notes |= {
                ast.unparse(field.target): inspect.cleandoc(str(note.value.value))
                for field, note in pairwise(definition.body if isinstance(definition, ast.ClassDef) else [])
                if isinstance(field, ast.AnnAssign)
                and isinstance(note, ast.Expr)
                and isinstance(note.value, ast.Constant)
            }
    return notes
