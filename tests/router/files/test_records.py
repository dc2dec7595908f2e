import gzip
import json

import duckdb
import openpyxl
import pytest

from models.errors import InputError
from router.files import json_records, lines
from router.files.numerals import parse_count, parse_number
from router.files.records import read_records

CLEAN = 'name,tokens,share\n"Zoë, Jr",1200,0.5\n"two\nlines",7,1.25\n'
ROWS = [("Zoë, Jr", 1200, 0.5), ("two\nlines", 7, 1.25)]
JSON_ROWS = (
    '{"name": "Zoë, Jr", "tokens": 1200, "share": 0.5}',
    '{"Name": "two\\nlines", "tokens": "7", "share": 1.25}',
)
SEMICOLONS = 'name;tokens;share\nZoë, Jr;1.200;0,5\n"two\nlines";7;1,25\n'


def read(tmp_path, content):
    path = tmp_path / "file"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    records = read_records(path, ("name", "tokens"))
    return [(each.text("name"), each.count("tokens"), each.number("share")) for each in records]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN + "Total,1207,1.75\n",
        CLEAN.replace("0.5\n", "0.5\nZoë Subtotal,1200,\n") + "Grand total:,1207,\n",
        gzip.compress(CLEAN.encode("utf-16"), mtime=0),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("name,tokens", "NAME, Tokens "),
        CLEAN.replace("1200", '"1,200"'),
        CLEAN.replace("0.5\n", "0.5\n\n,,\n  \nname,tokens,share\n"),
        f"Usage, by day,,\nName:,March,\n\n{CLEAN}",
        SEMICOLONS,
        f"sep=;\n{SEMICOLONS}",
        SEMICOLONS.replace(";", "\t"),
        "\n".join(JSON_ROWS),
        "\n".join(("# March", "```json", *JSON_ROWS, "```")),
        "\n\n\n\ufeff".join(JSON_ROWS).encode("utf-16"),
        f"[{','.join(JSON_ROWS)}]",
        f"[{JSON_ROWS[0]}]\n[{JSON_ROWS[1]}]\n",
        f'{{\n"data": [\n{",".join(JSON_ROWS)}\n]}}',
    ],
)
def test_files_as_people_save_them_read_like_the_clean_one(tmp_path, content):
    assert read(tmp_path, content) == ROWS


@pytest.mark.parametrize("name", ["代蕾苛垂", "⅛⌘⏏╬☃⚙⟠⨂", "Ã©"])
def test_valid_utf_8_is_never_taken_for_another_encoding(tmp_path, name):
    line = f'{{"id": "a1", "name": "{name}", "tokens": 1, "share": 1}}\n'
    assert read(tmp_path, line + JSON_ROWS[1])[0] == (name, 1, 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "x,many,1\n", "line 5: tokens = 'many' is not a number"),
        (CLEAN + "x,-1,1\n", "line 5: tokens = '-1' is not a count"),
        (CLEAN + "x,1,1,1\n", "line 5: the header has 3 cells, but this row 4"),
        (CLEAN + "x,1", "line 5: .* this row 2"),
        (CLEAN + '"x,1,1\ny,2,2\n', "line 5: a quoted cell does not end"),
        (
            (CLEAN.replace("ë", "e") + "これは日本語です,1,1\n" * 9).encode("shift_jis"),
            "line 5: .* cannot be decoded",
        ),
        ((CLEAN.replace("ë", "e") + "Привет как дела,1,1\n" * 9).encode("cp1251"), "line 5: .* be decoded"),
        ((CLEAN + f"{'x' * 999},1,1\n" * 1100).encode() + b"\xe9,1,1\n", "line 1105: .* cannot be decoded"),
        ("[" * 40_000, "line 1: the JSON is nested over 100"),
        ('[{"name": "x"},\n' + '{"a": [1, "]", ' * 9000, "line 2: the JSON is nested over 100"),
        (b"PAR1...", "not a Parquet file"),
        ("name,tokens,tokens\nx,1,2\n", "line 1: the header has 2 columns named 'tokens'"),
        ('{"name": "x"}\n\n{"name": \n', "line 3: this is not valid JSON"),
        ('{"name": "x"}\n7\n', "line 2: 7 is not a JSON object"),
        ('[\n{"name": "x"},\n{"name" 1}]', "line 3: this is not valid JSON"),
        ('[\n{"name": "x"},', "line 2: this is not valid JSON"),
        ('{"name": ' + "[" * 5000 + "]" * 5000 + "}", "line 1: the JSON is nested over 100"),
        ('[{"name": ' + "[" * 500 + "]" * 500 + "}]", "line 1: the JSON is nested over 100"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "gzip data is cut off"),
        (b"PK\x03\x04...", "a workbook"),
        ("\n \n", "is empty"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_what_cannot_be_read_is_named_by_line_and_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize("opening", ['{"name": "x"}\n{"name": "', '[{"name": "x"},\n{"name": "', "name\n"])
def test_a_record_over_the_limit_is_refused(tmp_path, monkeypatch, opening):
    monkeypatch.setattr(lines, "MAX_RECORD_CHARS", 2**20)
    monkeypatch.setattr(json_records, "MAX_RECORD_CHARS", 2**20)
    with pytest.raises(InputError, match="line 2: a record is over the limit of 1 MiB"):
        read(tmp_path, opening + "x" * 2**21)


def test_a_long_line_comes_whole(tmp_path):
    assert read(tmp_path, f'{{"name": "{"x" * 200_000}"}}\n{{"name": "y"}}')[0][0] == "x" * 200_000


def test_half_a_character_is_mended_so_that_it_can_be_sent(tmp_path):
    assert read(tmp_path, '{"name": "cut \\ud83d", "share": NaN}') == [("cut \ufffd", None, None)]


@pytest.mark.parametrize(
    ("text", "mark", "number"),
    [
        ("1,234", ".", 1234),
        ("1,234", ",", 1.234),
        ("1.234,5", None, 1234.5),
        ("1 234,5", ".", 1234.5),
        ("\u22122", ".", -2),
    ],
)
def test_numbers(text, mark, number):
    assert parse_number(text, mark) == number


def test_ambiguous_numbers_are_not_guessed():
    with pytest.raises(ValueError, match="decimal mark or a thousands mark"):
        parse_number("1,234", None)
    with pytest.raises(ValueError, match="ones or in thousands"):
        parse_count("472.000", ".")
    assert parse_count("472.000", ",") == 472_000
    assert parse_count("472.0", ".") == 472


def test_a_workbook_is_read_from_the_sheets_that_hold_the_table(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on this export"])
    for row in ROWS:
        sheet = book.create_sheet()
        for cells in (["Usage"], [], ["name", "tokens", "share", "remark"], row, ["Total", row[1]]):
            sheet.append(cells)
    book.save(tmp_path / "book.xlsx")
    assert read(tmp_path, (tmp_path / "book.xlsx").read_bytes()) == ROWS


def test_a_parquet_file_is_read_whatever_its_name(tmp_path):
    table = "SELECT * FROM (VALUES (?, ?, ?), (?, ?, ?)) AS t(name, tokens, share)"
    duckdb.sql(table, params=[*ROWS[0], *ROWS[1]]).write_parquet(str(tmp_path / "a.parquet"))
    path = (tmp_path / "a.parquet").rename(tmp_path / "usage [*].bin")
    assert [tuple(each.values) for each in read_records(path)] == ROWS


def test_utf8_is_not_mistaken_where_the_sample_cuts_a_character(tmp_path):
    for padding in ("", "x", "xx"):
        name = padding + "語" * 400_000
        assert read(tmp_path, f"name\n{name}\n")[0][0] == name


def test_brackets_inside_long_strings_are_not_nesting(tmp_path):
    name = '\\"[{' * 50_001
    assert read(tmp_path, json.dumps([{"name": name}] * 2)) == [(name, None, None)] * 2


@pytest.mark.parametrize(
    "content",
    [
        "question,tag,answer\nAdd 2 and 3,total,5\n",
        "question,answer\nTotal of 2 and 3,5\n",
        "project,model,tokens\nTotal,gpt-4o,5\n",
        "day,project,tokens\n2026-03-01,all,5\n",
    ],
)
def test_a_row_that_only_mentions_a_total_is_kept(tmp_path, content):
    assert len(read(tmp_path, content)) == 1


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("['a', \"it's\", None, True]", ["a", "it's", None, True]),
        ("['a' 'b c'\n 'd']", ["a", "b c", "d"]),
        ("[{'n': 1} {'n': nan}]", [{"n": 1}, {"n": None}]),
        ("{'text': array(['x', '1 2'], dtype=object)}", {"text": ["x", "1 2"]}),
        ("[see above]", "[see above]"),
        ("[" * 5000, "[" * 5000),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_list_is_read_as_python_or_numpy_prints_it(tmp_path, cell, value):
    quoted = cell.replace('"', '""')
    (tmp_path / "file").write_text(f'cell,other\n"{quoted}",x\n')
    assert next(read_records(tmp_path / "file", ["cell"])).nested("cell") == value
