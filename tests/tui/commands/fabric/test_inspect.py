import csv

import pytest

from tests.support.cli import run, run_json
from tests.support.fabric_text import bridged, log_text, matrix_text
from tests.support.outside import shared_data


def expected(folder):
    with shared_data(f"{folder}/expected.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_every_real_matrix_gives_its_expected_row():
    keys = ("gpus", "nics", "kind", "largest_nvlink_domain", "max_links_per_pair", "all_pairs_nvlink")
    for row in expected("topo"):
        found = run_json("fabric", "inspect", shared_data("topo") / row["file"])
        assert [str(found[key]).lower() for key in keys] == [row[key] for key in keys], row["file"]


def test_every_real_log_gives_its_expected_row(tmp_path):
    columns = {
        "ranks": "ranks",
        "rows": "data_rows",
        "largest_bytes": "largest_bytes",
        "peak_busbw_gbyte_s": "peak_oop_busbw_gbs",
        "smallest_bytes": "smallest_nonzero_bytes",
        "smallest_time_us": "smallest_time_us",
    }
    nameless = tmp_path / "pasted.txt"
    for row in expected("nccl"):
        nameless.write_bytes((shared_data("nccl") / row["file"]).read_bytes())
        found = run_json("fabric", "inspect", nameless)["tests"][int(row["test_index"])]
        wanted = {key: float(row[column]) if row[column] else None for key, column in columns.items()}
        assert {key: found[key] for key in columns} == wanted, row["file"]
        assert found["collective"] == row["collective"], row["file"]
        assert found["nodes"] == (int(row["nodes"]) if row["rank_lines"] != "0" else None), row["file"]
        if found["nodes"] is None:
            (named,) = run_json("fabric", "inspect", shared_data("nccl") / row["file"])["tests"]
            assert named["nodes"] == (int(row["nodes"]) if "node" in row["file"] else None), row["file"]
        assert bool(found["problem"]) == (row["health"] in ("invalid", "failed")), row["file"]


def test_a_file_with_both_shows_both(tmp_path):
    path = tmp_path / "report.md"
    path.write_text(matrix_text(bridged) + log_text(sizes=[2**20], gpu="[red]\x07"), encoding="utf-16")
    shown = run("fabric", "inspect", path).stdout
    for part in (
        "bridged: NVLink joins pairs",
        "0,1  2,3  4,5  6,7",
        "mlx5_7",
        "stops at 1 MiB",
        "[red]\\x07",
    ):
        assert part in shown


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no topology"),
        (b"\x81\x00\x8d", "cannot be decoded"),
        (b"\n" * 300_000, "lines"),
        (b"# nThread 1 nGpus 1\n" * 2000, "1000 tests"),
    ],
    ids=["empty", "binary", "long", "many tests"],
)
def test_another_kind_of_file_is_bad_input(tmp_path, content, message):
    (tmp_path / "file").write_bytes(content)
    result = run("fabric", "inspect", tmp_path / "file")
    assert (result.exit_code, message in result.stderr) == (2, True)
