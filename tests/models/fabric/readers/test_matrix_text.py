import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.errors import InputError
from models.fabric.acceptance.inspection import inspect_matrix
from models.fabric.readers.drawing import draw_matrix, draw_shape
from models.fabric.readers.matrix_text import read_matrices
from tests.support.fabric_text import bridged, matrix_text, pcie, switched

CLEAN = matrix_text(bridged, gpus=4, nics=2)
REPORT = "GPU 0: NVIDIA A100\nGPU 1: NVIDIA A100\nCPU(s): 64\nGPU Topology:\n{}\nNCCL_DEBUG=INFO\nGPU0 is hot"


def only(text):
    (matrix,) = read_matrices(text, "topo.txt")
    return matrix


def each_line(form):
    return lambda text: "\n".join(form.format(line) for line in text.splitlines())


def underlined(escape):
    return lambda text: text.replace("GPU0", f"{escape}[4mGPU0", 1).replace("ID\n", f"ID{escape}[0m\n")


PASTES = {
    "colour": underlined("\x1b"),
    "colour without its escape": underlined(""),
    "colour as a browser shows it": underlined("\ufffd"),
    "colour as cat -v shows it": underlined("^["),
    "spaces": lambda text: text.expandtabs(),
    "no-break spaces": lambda text: text.replace("\t", "\xa0 "),
    "lost header indent": str.lstrip,
    "lost header": lambda text: text.split("\n", 1)[1],
    "header behind a label": lambda text: "NVIDIA Topology: " + text,
    "quoted": each_line("> {}"),
    "mpirun": each_line("[1,0]<stdout>:{}"),
    "time stamps": each_line("2026-01-02T03:04:05.678Z {}"),
    "markdown table": lambda text: each_line("| {} |")(text.replace("\t", " | ")),
    "tabs lost at the terminal's edge": lambda text: re.sub(r"(NIC0|SYS|PIX)\t", r"\1", text, count=4),
    "wrapped": lambda text: re.sub(
        r"(?m)^((?:.*?\t){3})", r"\1\n", text.replace("\tGPU0\tGPU1\t", "GPU0 GPU1 ")
    ),
    "on one line": lambda text: " ".join(text.split()),
    "with disks": lambda text: text.replace("CPU Aff", "NVMe0\tNVMe1\tCPU Aff").replace(
        "0-63", "PIX SYS 0-63"
    ),
    "in JSON": json.dumps,
    "double spaced": lambda text: text.replace("\n", "\n\n"),
    "bug report": REPORT.format,
    "damaged affinity": lambda text: text.replace("0-63\t0", "-3,,X"),
    "affinity run into the last cell": lambda text: text.replace("\t0-63", "0-63"),
    "after a peer-to-peer table": lambda text: "\tGPU0\tGPU1\n GPU0\tX\tOK\n GPU1\tOK\tX\n" + text,
}


@pytest.mark.parametrize("paste", PASTES)
def test_a_paste_reads_like_the_clean_file(paste):
    assert only(PASTES[paste](CLEAN)) == only(CLEAN)


@pytest.mark.parametrize(
    ("path", "gpus", "kind", "domain"),
    [
        (pcie, 1, "single", 1),
        (pcie, 8, "pcie", 1),
        (bridged, 8, "bridged", 2),
        (switched(6), 4, "mesh", 4),
        (switched(18), 4, "switched", 4),
        (switched(6), 16, "switched", 16),
    ],
)
def test_kinds(path, gpus, kind, domain):
    matrix = only(matrix_text(path, gpus, nics=0))
    assert (matrix.kind, len(matrix.largest_domain)) == (kind, domain)


def test_tp_groups_follow_the_bridges_and_not_the_numbering():
    matrix = only(matrix_text(lambda a, b: "NV4" if (a + b) % 2 == 0 else "SYS", gpus=4))
    assert matrix.tp_groups(2) == ((0, 2), (1, 3))


def test_nics_are_named_by_their_legend():
    near = only(CLEAN).affinity
    assert (near[1].nics, near[1].path) == (("mlx5_1",), "PIX")
    assert (near[3].nics, near[3].path) == (("mlx5_0", "mlx5_1"), "SYS")


def test_nics_cut_off_at_the_terminals_edge_are_counted_from_the_legend():
    matrix = only(each_line("{:.98}")(matrix_text().expandtabs()))
    assert (len(matrix.nics), matrix.affinity, len(matrix.remarks)) == (8, (), 1)


def test_directions_that_disagree_give_the_slower_path():
    matrix = only("GPU0 GPU1\nGPU0 X NV4\nGPU1 SYS X")
    assert matrix.kind == "pcie"
    assert "differ by direction" in matrix.remarks[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n".join(CLEAN.splitlines()[:3]), "line 1: the matrix has no row for GPU2"),
        ("\n".join(CLEAN.splitlines()[1:3]), "unnamed columns"),
        (CLEAN.replace("GPU1\tNV12\t X \tNODE", "GPU1\tNV12\t X \t???"), "line 3: the row of GPU1 has 2"),
        (CLEAN.replace("GPU1\tNV12\t", "GPU1\t"), "line 3: the row of GPU1 should have its only X"),
    ],
)
def test_a_damaged_matrix_is_refused_and_never_read_as_a_smaller_one(text, message):
    with pytest.raises(InputError, match=message):
        read_matrices(text, "topo.txt")


def test_a_matrix_is_drawn_with_one_bar_for_each_path():
    assert draw_matrix(only(CLEAN)) == (
        "[0] [1] [2] [3]  4 GPUs",
        " ╚═══╝   ╚═══╝   NVLink, NV12",
        " └───┴───┴───┘   NODE: through host bridges of one NUMA node",
        "2 NICs",
    )


def test_a_rack_is_drawn_short_and_with_its_neighbours():
    lines = draw_shape("switched", 72, 72, "NVLink 5", nodes=3, network="InfiniBand")
    assert lines[0] == "[0] [1] [2] [3] [4] [5] ... [70] [71]  72 GPUs"
    assert lines[2:] == (" ┊ InfiniBand", "[nodes 2 to 3: the same]")


WORDS = re.split(r"(\s)", CLEAN)
ODD_WORDS = st.sampled_from([*dict.fromkeys(WORDS), "NV0", "NV999", "GPU99", "GPU\u0663", "SOC", ""])


@given(st.lists(st.tuples(st.integers(0, len(WORDS) - 1), ODD_WORDS | st.text(max_size=6)), max_size=8))
def test_any_damage_gives_a_matrix_or_an_input_error(edits):
    words = list(WORDS)
    for place, word in edits:
        words[place] = word
    try:
        reports = [inspect_matrix(matrix) for matrix in read_matrices("".join(words), "topo.txt")]
    except InputError as error:
        assert "topo.txt, line" in str(error)
    else:
        assert all(1 <= report.largest_nvlink_domain <= report.gpus for report in reports)


@given(st.integers(1, 9), st.lists(st.sampled_from(["NV1", "NV12", "PIX", "PHB", "SYS"]), min_size=1))
def test_any_wiring_is_read_back_and_split_into_disjoint_groups(gpus, paths):
    def path(a, b):
        return paths[(min(a, b) * 9 + max(a, b)) % len(paths)]

    matrix = only(matrix_text(path, gpus, nics=1))
    assert all(matrix.paths[a][b] == path(a, b) for a in range(gpus) for b in range(a))
    for each in inspect_matrix(matrix).tp_groups:
        assert len({gpu for group in each.groups for gpu in group}) == gpus - gpus % each.tp
