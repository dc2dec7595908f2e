"""Whatever a file holds, a reader gives figures or an InputError."""

import copy
import json
from contextlib import suppress

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.errors import InputError
from router.workloads.demand import read_traffic
from router.workloads.names import ColumnNames
from router.workloads.rewrite import with_opening
from router.workloads.summary import summarise
from router.workloads.workload_file import read_workload
from tests.support.servers.upstream import completion
from tests.support.workloads import asking, litellm_record, write_lines

ROWS = [
    asking(
        "Hi",
        expected="7",
        max_tokens=5,
        tags=["a"],
        timestamp=1_741_860_000,
        tools=[{"function": {"name": "f"}}],
    ),
    {"custom_id": "1", "url": "/v1/chat/completions", "body": asking("Hi")},
    {"custom_id": "1", "url": "/v1/responses", "body": {"input": "Hi", "instructions": "x"}},
    {"conversations": [{"from": "human", "value": "a"}, {"from": "gpt", "value": "b"}]},
    {"turns": ["a", "b"], "reference": ["c", "d"]},
    {"question": "a", "choices": ["x", "y"], "answer": 1},
    {"request": asking("Hi"), "response": completion(created=1_741_860_000), "latency_ms": 5},
    {"prompt": "a", "response": "b", "usage": {"prompt_tokens": 1, "completion_tokens": 2}},
    litellm_record(),
    {"timestamp": 5, "input_length": 600, "output_length": 2, "hash_ids": [0, 1]},
    {
        "start_time": 1_741_860_000,
        "end_time": 1_741_863_600,
        "results": [{"num_model_requests": 4, "input_tokens": 9}],
    },
]
TABLES = [
    b"TIMESTAMP,ContextTokens,GeneratedTokens\r\n2023-11-16 18:17:03.97,48,1\r\n16/11/2023,1,2\r\n",
    b'Title\nquestion;answer\n"a\nb";1,5\nc;d\n',
    b"date,hour,requests\n2025-03-01,1,5\n2025-03-01,2,6\n",
    json.dumps(ROWS[3:5], indent=1).encode(),
]
AWKWARD = [
    "",
    " ",
    "1e999",
    "-1",
    "1,234",
    "01/02/2025",
    "0001-01-01T00:00+23:59",
    "[",
    '{"a": 1}',
    "\ud800",
    "²",
    10**30,
]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | st.sampled_from(AWKWARD),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["role", "content", "x"]), inner, max_size=2)
    ),
    max_leaves=3,
)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("any") / "file"


def read_every_way(file):
    with suppress(InputError):
        read_traffic(file)
    try:
        found = summarise(read_workload(file))
    except InputError as error:
        assert str(file) in str(error)
        return
    entries = list(read_workload(file).entries())
    assert found.requests == sum(each.requests for each in entries if not each.skipped)
    for entry in entries:
        if entry.request:
            msgspec.json.encode(
                [with_opening(entry.request, "x").body, entry.expected, entry.request.cluster_id]
            )


def places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


@settings(max_examples=250)
@given(row=st.sampled_from(ROWS), value=VALUES, first=st.booleans(), data=st.data())
def test_any_value_anywhere_in_a_row(file, row, value, first, data):
    changed = copy.deepcopy(row)
    extra = [(changed, data.draw(st.sampled_from(ColumnNames().every())))] * 3
    holder, key = data.draw(st.sampled_from([*places(changed), *extra]))
    holder[key] = value
    read_every_way(write_lines(file, [changed, row] if first else [row, changed]))


@settings(max_examples=150)
@given(
    table=st.sampled_from(TABLES), start=st.integers(0, 200), cut=st.integers(0, 6), put=st.binary(max_size=3)
)
def test_any_damage_to_a_files_bytes(file, table, start, cut, put):
    start %= len(table)
    file.write_bytes(table[:start] + put + table[start + cut :])
    read_every_way(file)


@given(st.sampled_from([b"", b"\xff\xfe", b"\x1f\x8b", b"[", b"{"]), st.binary(max_size=40))
def test_any_bytes(file, opening, content):
    file.write_bytes(opening + content)
    read_every_way(file)
