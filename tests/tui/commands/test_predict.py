import csv

import pytest

from tests.support.cli import run, run_json
from tests.support.outside import shared_data
from tests.support.replicas import LLAMA_70B, R1

HEADER = "model,gpu,fabric,weight_dtype,gpus,tp,input_tokens,output_tokens,concurrency,engine\n"
GOOD = f"{LLAMA_70B},H100-SXM-80GB,nvswitch,fp8,4,4,1000.5,200,32,vllm\n"


@pytest.fixture
def cases(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(text, encoding="utf-8"):
        (tmp_path / "cases.csv").write_text(text, encoding=encoding)
        return "cases.csv"

    return write


def test_a_row_gets_figures_that_agree_and_lie_in_their_ranges(cases):
    (row,) = run_json("predict", cases(HEADER + GOOD))
    request_s = (row["ttft_ms"] + 199 * row["tpot_ms"]) / 1e3
    assert row["output_tok_s_total"] == pytest.approx(32 * 200 / request_s, rel=0.02)
    for name in ("output_tok_s_total", "ttft_ms", "tpot_ms"):
        assert row[f"{name}_range"][0] < row[name] < row[f"{name}_range"][1]
    assert (row["reason"], row["extrapolated"], row["basis"]) == (None, [], "modelled")


def test_the_fabric_is_an_input_apart_from_the_gpu(cases):
    fabrics = ("nvswitch", "bridged", "pcie5", "pcie4", "nvswitch+tcp")
    rows = run_json("predict", cases(HEADER + "".join(GOOD.replace("nvswitch", each) for each in fabrics)))
    rates = [row["output_tok_s_total"] for row in rows]
    assert rates == sorted(set(rates), reverse=True)
    assert rows[-1]["extrapolated"] == ["it crosses nodes"]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("fp8,4,4", "bf16,1,1", "no room"),
        ("fp8,4,4", "fp8,3,3", "does not divide"),
        ("fp8,4,4", "fp8,6,4", "not a multiple"),
        ("1000.5", "9000000", "overruns"),
        ("H100-SXM-80GB", "H100", "H100-NVL-94GB, H100-PCIe-80GB"),
        ("nvswitch", "NVLink", "which kind"),
        ("nvswitch", "nvswitch+string", "not in the catalogue"),
        ("vllm", "tgi", "'sglang'"),
    ],
)
def test_a_row_that_cannot_run_gets_a_reason_and_spoils_no_other(cases, old, new, reason):
    bad, good = run_json("predict", cases(HEADER + GOOD.replace(old, new) + GOOD))
    assert (bad["output_tok_s_total"], bad["ttft_ms"], bad["tpot_ms"]) == (None, None, None)
    assert reason in bad["reason"]
    assert good["tpot_ms"] > 0


@pytest.mark.parametrize(
    ("usual", "other"),
    [
        ("H100-SXM-80GB,nvswitch+ib,int4,vllm", "NVIDIA H100 SXM,NVSwitch + InfiniBand,AWQ,N/A"),
        ("L40S-48GB,pcie4,fp16,trtllm", "l40s,PCIe,float16,TensorRT-LLM"),
        ("H100-SXM-80GB,nvswitch,mxfp4,vllm", "H100-SXM-80GB,,,"),
    ],
)
def test_other_spellings_and_blanks_give_the_same_figures(cases, usual, other):
    rows = [f"{cells},openai/gpt-oss-120b,8,1000,200" for cells in (usual, other)]
    text = "\n".join(["gpu,fabric,weight_dtype,engine,model,tp,input_tokens,output_tokens", *rows])
    first, second = run_json("predict", cases(text))
    assert first["tpot_ms"] > 0 and second == first | {"line": 3}


def test_weights_that_barely_fit_still_leave_room_for_a_batch(cases):
    (row,) = run_json("predict", cases(f"{HEADER}{LLAMA_70B},H200-SXM-141GB,none,bf16,1,1,1000,200,4,vllm"))
    assert row["output_tok_s_total"] * row["tpot_ms"] / 1e3 > 3.5


def test_a_table_saved_by_a_spreadsheet_reads_like_a_clean_one(cases):
    (clean,) = run_json("predict", cases(HEADER + GOOD))
    saved = ("Cases\n" + HEADER.upper() + GOOD).replace(",", ";").replace("1000.5", "1000,5")
    assert run_json("predict", cases(saved.replace("\n", "\r\n"), "utf-16")) == [clean | {"line": 3}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + GOOD.replace(",200,", ",many,"), "line 2"),
        (HEADER + GOOD.replace("4,4", "4,0"), "tp is 0"),
        (HEADER.replace("gpu,", "card,") + GOOD, "gpu"),
        (HEADER, "rows"),
    ],
)
def test_a_malformed_table_is_bad_input(cases, text, message):
    result = run("predict", cases(text))
    assert result.exit_code == 2
    assert message in result.stderr


def test_the_screen_marks_what_is_extrapolated_and_keeps_text_as_text(cases):
    text = HEADER + GOOD.replace("SXM-80GB,nvswitch", "PCIe-80GB,") + GOOD.replace(LLAMA_70B, "[red]\x1b[2Jx")
    screen = run("predict", cases(text)).stdout
    assert "Line 2 is extrapolated" in screen
    assert "[red]" in screen and "\x1b" not in screen


POOLS = "model,gpu,fabric,network,engine,mode,prefill_workers,prefill_dp,decode_workers,decode_tp"
POOLED = f"{R1},B200-SXM-180GB,nvswitch+roce,RoCEv2 400G,atom,disaggregated,1,8,2,8,none,"


def pooled(cases, *rows):
    lines = [
        f"{POOLS},spec_method,acceptance_length,input_tokens,output_tokens,concurrency",
        *(f"{row},1000,1000,16" for row in rows),
    ]
    return run_json("predict", cases("\n".join(lines)))


def test_pools_speculation_and_the_network_between_the_pools_are_read(cases):
    plain, drafting, lucky, tcp = pooled(
        cases,
        POOLED,
        POOLED.replace("none,", "mtp,"),
        POOLED.replace("none,", "mtp,3.5"),
        POOLED.replace("+roce,RoCEv2 400G", "+tcp,ethernet-25g"),
    )
    assert plain["tpot_ms"] > 1.3 * drafting["tpot_ms"] > 1.7 * lucky["tpot_ms"]
    assert tcp["ttft_ms"] > plain["ttft_ms"] + 100 and tcp["extrapolated"] and not plain["extrapolated"]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (",2,8,none", ",,,none", "Fill in decode_tp"),
        ("none,", "ngram,", "spec_method"),
        ("disaggregated", "prefill_only", "no answers"),
    ],
)
def test_a_row_with_pools_is_refused_for_the_true_reason(cases, old, new, reason):
    assert reason in pooled(cases, POOLED.replace(old, new))[0]["reason"]


def test_the_whole_table_of_2026_is_read_and_no_closed_loop_of_a_known_layout_is_refused():
    path = shared_data() / "serving" / "measurements_2026.csv"
    with path.open() as file:
        rows = list(zip(csv.DictReader(file), run_json("predict", str(path)), strict=True))
    known = [
        found for row, found in rows if row["load"] == "closed_loop" and row["flag"] in ("", "layout_joined")
    ]
    assert len(known) > 800 and {found["reason"] for found in known} == {None}
