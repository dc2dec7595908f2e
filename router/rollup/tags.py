"""A call's tags are joined into one string, which groups far faster than a list."""

_SEPARATOR = 31


def joined_tags_sql(tags: str) -> str:
    return f"array_to_string(list_sort(list_distinct({tags})), chr({_SEPARATOR}))"


def split_tags_sql(joined: str) -> str:
    """The SQL that splits joined tags into a list. A call without tags gives one empty tag."""
    return f"string_split({joined}, chr({_SEPARATOR}))"


def split_tags(joined: str | None) -> list[str]:
    return joined.split(chr(_SEPARATOR)) if joined else []
