import json
import os
import shutil
import subprocess

import pytest

from tests.support.cli import run
from tests.support.configs import write_config
from tests.support.fabric_text import gpus_text, log_text, matrix_text, nvlink_text

RATES = {"all_reduce": 480, "reduce_scatter": 360, "all_gather": 360, "alltoall": 345}
QUERY = "--query-gpu=index,name,memory.total,driver_version,pcie.link.gen.max,pcie.link.width.max"
QUERY += ",pcie.link.width.current"
SMI = {
    "": "| NVIDIA-SMI 570.86.15   Driver Version: 570.86.15   CUDA Version: 12.8 |\n",
    f"--format=csv,noheader {QUERY}": gpus_text(),
    "topo -m": matrix_text(),
    "nvlink --status": nvlink_text(),
}


def stand_in(folder, name, outputs):
    """A program that knows only these command lines."""
    cases = "".join(f"'{line}') cat <<'END'\n{text}\nEND\n;;\n" for line, text in outputs.items())
    (folder / name).write_text(f'#!/bin/sh\ncase "$*" in\n{cases}*) echo "unknown: $*"; exit 2;;\nesac\n')
    (folder / name).chmod(0o755)


@pytest.fixture
def node(tmp_path, monkeypatch):
    """Its programs are in bin, and its ports in sys."""
    monkeypatch.chdir(tmp_path)
    (programs := tmp_path / "bin").mkdir()
    for tool in ("sh", "cat", "mkdir", "uname", "basename", "grep", "sort", "cksum", "cut", "env"):
        (programs / tool).symlink_to(shutil.which(tool))
    stand_in(programs, "nvidia-smi", SMI)
    sizes = "-b 16384 -e 8G -f 2"
    for name, rate in RATES.items():
        logs = {f"{sizes} -t {n} -g 1": log_text(name, rate, n) + "NCCL version 2.27.3" for n in (4, 8)}
        logs[f"{sizes} -g 1"] = log_text(name, 85 if name == "alltoall" else rate, 16, 2)
        stand_in(programs, f"{name}_perf", logs)
    for number in range(8):
        (port := tmp_path / f"sys/class/infiniband/mlx5_{number}/ports/1").mkdir(parents=True)
        for name, text in {
            "state": "4: ACTIVE",
            "rate": "400 Gb/sec (4X NDR)",
            "link_layer": "InfiniBand",
        }.items():
            (port / name).write_text(text + "\n")
    return tmp_path


def gather(node, *flags, **variables):
    (node / "gather.sh").write_text(run("fabric", "script", *flags).stdout)
    environment = {"PATH": str(node / "bin"), "SYSFS": str(node / "sys"), **variables}
    return subprocess.run(["sh", "gather.sh", "my node"], env=environment, capture_output=True, text=True)


def test_what_the_script_gathers_passes(node):
    done = gather(node, "--system", "hgx-h100", "--tp", 4, IMAGE="vllm:v1", ACROSS="env RANKS=16")
    assert done.returncode == 0, done.stderr
    assert len(list((node / "my node" / os.uname().nodename).iterdir())) == 6 + 4 * 3
    result = run("fabric", "verify", "my node", "--system", "hgx-h100", "--across-nodes", "--json")
    found = json.loads(result.stdout)
    assert (result.exit_code, found["not_checked"], len(found["lines"])) == (0, [], 5 + 4 * 3)
    assert found["software"] == {"driver": "570.86.15", "CUDA": "12.8", "NCCL": "2.27.3", "image": "vllm:v1"}


def test_a_missing_program_is_reported_and_the_rest_is_gathered(node):
    (node / "tests here").mkdir()
    (node / "bin" / "all_gather_perf").rename(node / "tests here" / "all_gather_perf")
    done = gather(node, "--system", "hgx-h100", NCCL_TESTS=str(node / "tests here"))
    assert (done.returncode, done.stderr.count("failed: see")) == (1, 3)
    shown = run("fabric", "verify", "my node", "--system", "hgx-h100").stdout
    assert "all_gather, 8 ranks" in shown
    assert "The all-reduce plateau inside one node." in shown


def test_amd_nodes_use_rocm(node):
    topology = "\tGPU0\tGPU1\nGPU0\t0\tXGMI\nGPU1\tXGMI\t0"
    stand_in(
        node / "bin",
        "rocm-smi",
        {"--showproductname --showdriverversion": "Driver version: 6.8.5", "--showtopo": topology},
    )
    for name in RATES:
        log = log_text(name, 316, gpu="AMD Instinct MI300X")
        stand_in(node / "bin", f"{name}_perf", {"-b 16384 -e 8G -f 2 -t 8 -g 1": log})
    assert gather(node, "--system", "oam-mi300x").returncode == 0
    assert run("fabric", "verify", "my node", "--system", "oam-mi300x").exit_code == 0


def test_the_deployment_sets_the_sizes(node):
    small = {"model": "meta-llama/Llama-3.1-8B-Instruct", "system": "hgx-h100", "tp": 2}
    write_config(node, {"deployments": {"small": small}})
    script = run("fabric", "script").stdout
    assert "-b 8192 " in script
    assert "'%s\\n' 2 " in script


def test_a_name_stays_text(node):
    name = "x\n: >made' $(: >made) `: >made`"
    write_config(
        node, {"catalogue": {"systems": {name: {"gpu": "H100-SXM-80GB", "fabric": "nvswitch-nvlink4"}}}}
    )
    assert gather(node, "--system", name).returncode == 0
    assert not (node / "made").exists()
