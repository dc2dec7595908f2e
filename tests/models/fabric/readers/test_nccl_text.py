import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.fabric.acceptance.inspection import inspect_run
from models.fabric.readers.nccl_run import Stated
from models.fabric.readers.nccl_text import read_runs
from tests.support.fabric_text import GIB, log_text

CLEAN = log_text(ranks=4, nodes=2, sizes=[1024, 2**20, GIB], busbw=100)
INFO = "n0:17:23 [0] NCCL INFO Connected all rings"


def only(text, place="run.log"):
    (run,) = read_runs(text, place)
    return run


def table_of(text):
    return "\n".join(line for line in text.splitlines() if "float" in line)


def each_line(form):
    return lambda text: "\n".join(form.format(line) for line in text.splitlines())


PASTES = {
    "mpirun": each_line("[1,0]<stdout>:{}"),
    "srun": each_line(" 12: {}"),
    "kubectl": each_line("[pod/launcher-0/nccl] 2026-01-02T03:04:05.678Z {}"),
    "quoted": each_line("> {}"),
    "colour": each_line("\x1b[32m{}\x1b[0m"),
    "time stamp column": lambda text: re.sub(r"(float.*)", r"\1  2026-01-02 03:04:05", text),
    "in JSON": json.dumps,
    "in a notebook": lambda text: ",\n".join(map(json.dumps, text.splitlines(keepends=True))),
    "algorithm columns": lambda text: re.sub(r"(float.*)", r"\1  RING  SIMPLE  32", text),
    "lost marks": lambda text: text.replace("# ", ""),
    "INFO lines": each_line("{}\n" + INFO),
    "INFO inside rows": lambda text: text.replace("  -1 ", f"  -1{INFO}\n{INFO}\n "),
    "markdown table": lambda text: re.sub(r"(.*float.*)", lambda row: "|".join(row[0].split()), text),
}


def test_a_clean_log():
    run = only(CLEAN)
    assert (run.collective, run.ranks, run.nodes, len(run.points)) == ("all_reduce", 4, 2, 3)
    assert run.points[-1].time_us == pytest.approx(20 + 1.5 * GIB / 100e3, abs=0.01)
    assert run.peak_busbw_gbyte_s == 99.88
    assert run.usable


@pytest.mark.parametrize("paste", PASTES)
def test_a_paste_reads_like_the_clean_file(paste):
    assert only(PASTES[paste](CLEAN)) == only(CLEAN)


@pytest.mark.parametrize("ranks", [2, 8, 32])
@pytest.mark.parametrize("collective", ["all_reduce", "all_gather", "reduce_scatter", "alltoall", "sendrecv"])
def test_an_unnamed_collective_is_known_by_its_columns(collective, ranks):
    assert only(log_text(collective, ranks=ranks, named=False), "sendrecv.log").collective == collective


@pytest.mark.parametrize("collective", ["all_reduce", "all_gather"])
def test_a_bare_table_gives_its_ranks_but_not_its_nodes(collective):
    run = only(table_of(log_text(collective, ranks=24, nodes=3, sizes=[3 * GIB])))
    assert (run.ranks, run.nodes) == (24, None)
    assert Stated(nodes=3, ranks=2).complete(run).title == f"{collective}, 24 ranks on 3 nodes"


def test_ranks_stay_unknown_where_several_counts_fit_the_printed_digits():
    assert only(table_of(log_text(ranks=512, busbw=20))).ranks is None


@pytest.mark.parametrize(
    ("kept", "nodes"),
    [({0, 1}, None), (set(range(8)), None), ({0}, None), ({0, 15}, 2), ({15}, 2), (set(range(9)), 2)],
)
def test_a_shortened_rank_list_gives_nodes_only_where_one_count_fits(kept, nodes):
    cut = "|".join(str(rank) for rank in range(16) if rank not in kept)
    run = only(re.sub(rf"#  Rank +({cut}) .*\n", "", log_text(ranks=16, nodes=2)))
    assert (run.ranks, run.nodes) == (16, nodes)
    assert any("inferred" in remark for remark in inspect_run(run).remarks) == bool(nodes)


@pytest.mark.parametrize(("rack", "nodes"), [(0, 4), (1, None)])
def test_info_lines_count_the_nodes_except_in_a_rack(rack, nodes):
    info = f"n0:1:2 [0] NCCL INFO comm 0x5a rank 0 nRanks 16 nNodes 4 localRanks 4 localRank 0 MNNVL {rack}\n"
    first, second = read_runs(info + f"{table_of(log_text(ranks=16))}\nAvg bus bandwidth\n" * 2, "run.log")
    assert (first.nodes, second.nodes) == (nodes, None)


@pytest.mark.parametrize(
    ("name", "nodes"),
    [("a/ar_4nodes.log", 4), ("4-node.txt", 4), ("3node.log", None), ("run4-node2", None), ("4node/a", None)],
)
def test_a_file_name_is_the_last_hint_at_nodes_and_yields_to_the_user(name, nodes):
    run = only(table_of(log_text(ranks=16)), name)
    assert (run.nodes, run.nodes_from) == (nodes, nodes and "file name")
    assert Stated(nodes=2).complete(run).nodes == 2
    assert Stated(nodes=8).complete(only(CLEAN, name)).nodes == 2


def test_copies_that_never_met_are_one_run_that_proves_nothing():
    lines = log_text(ranks=2).splitlines(keepends=True)
    mixed = "".join(line + line.replace("n0", "n1") for line in lines)
    copies, after = read_runs(mixed + CLEAN, "run.log")
    assert (copies.usable, copies.nodes, after.usable) == (False, 1, True)
    assert "MPI=1" in copies.invalid


def test_per_iteration_columns_are_not_taken_for_checks():
    timed = re.sub(r"(\d  (0|N/A))(?= |$)", r"\1  9.1  9.9  9.8  0.52", log_text("alltoall"), flags=re.M)
    assert only(table_of(timed)) == only(table_of(log_text("alltoall")))


def test_without_validation_only_a_hint_tells_all_gather_from_all_to_all():
    text = re.sub(r"  0( |$)", r"  N/A\1", table_of(log_text("alltoall")))
    assert (only(text).collective, only(text).could_be) == (None, ("all_gather", "alltoall"))
    assert only("$ ./build/alltoall_perf -c 0\n" + text).collective_from == "command"
    assert only(text, "logs/AllGather.out").collective == "all_gather"
    assert Stated(collective="alltoall").complete(only(text)).collective == "alltoall"


def test_the_oldest_layout_is_in_milliseconds():
    run = only("# bytes N type op time algbw busbw res\n8000000 8000000 char sum 0.400 20.00 30.00 0e+00")
    assert (run.collective, run.ranks, run.points[0].time_us) == ("all_reduce", 4, 400)


def test_rccl():
    text = log_text(gpu="AMD Instinct MI300X").replace(":00]", ":00.0]").replace(" Group  0", "")
    run = only(
        text.replace("# Using", "rccl-tests: Version develop:abc\nRCCL version : 2.27.7-HEAD\n# Using")
    )
    assert (run.ranks, run.gpu_names, run.library_version) == (8, ("AMD Instinct MI300X",), "2.27.7-HEAD")


def test_an_aborted_run_does_not_swallow_the_next():
    aborted = "\n".join(log_text("alltoall").splitlines()[:14]) + "\nn0: Test NCCL failure common.cu:9\n"
    first, second = read_runs(aborted + CLEAN, "run.log")
    assert (len(first.points), first.usable, first.failure) == (2, False, "Test NCCL failure common.cu:9")
    assert (second.source, second.usable) == ("run.log:16", True)


def test_a_row_cut_short_is_reported_and_not_read():
    run = only(CLEAN[: CLEAN.index("99.88") + 4])
    assert len(run.points) == 2
    assert "line 11" in run.remarks[0]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (log_text("sendrecv", ranks=1), "one rank"),
        (CLEAN.replace("0000:01:00", "0000:00:00"), "share one GPU"),
        (CLEAN.replace("99.88  0", "99.88  7", 1), "wrong values"),
        (CLEAN.replace("99.88  0", "99.88  2.68435e+08", 1), "wrong values"),
        (CLEAN.replace("0 OK", "2 FAILED"), "FAILED"),
    ],
)
def test_runs_that_prove_nothing(text, problem):
    assert problem in inspect_run(only(text)).problem


WORDS = re.split(r"(\s)", CLEAN)
ODD_WORDS = st.sampled_from(
    [*dict.fromkeys(WORDS), "0.00", "nan", "inf", "1e+99", "9" * 5000, "\u0663", INFO]
)


@given(st.lists(st.tuples(st.integers(0, len(WORDS) - 1), ODD_WORDS | st.text(max_size=6)), max_size=12))
def test_any_damage_still_gives_a_report(edits):
    words = list(WORDS)
    for place, word in edits:
        words[place] = word
    reports = [inspect_run(run) for run in read_runs("".join(words), "run.log")]
    assert sum(report.rows for report in reports) <= 3 + len(edits)
    assert all(report.rows or report.problem for report in reports)


@pytest.mark.parametrize("prefix", ["[0]", "[1,0]<stdout>:", "0: "])
def test_a_launchers_prefix_may_stand_inside_a_row(prefix):
    half = "{:.1f}  {:.2f}  {:.2f}  0".format
    rows = [
        f"{size} {size // 4} float sum -1" + 2 * f"{prefix}   {half(size / rate / 1e3, rate, rate * 1.75)}"
        for size, rate in ((2**26, 120), (2**30, 200))
    ]
    [run] = read_runs("".join(f"{prefix} {row}\n" for row in rows), "log")
    assert (run.collective, run.ranks, len(run.points)) == ("all_reduce", 8, 2)
