"""Time of `breakeven plan` over the whole catalogue, process start included, against its imports.

Run: python benchmarks/plan.py. It fails where a median takes over 5 s of CPU for a dense model, or 10 s for a
mixture of experts, or where 100,000-token prompts take over 1.5 times as long as short ones.
Bytecode is compiled once beforehand, as an installer does.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BREAKEVEN = str(Path(sys.executable).with_name("breakeven"))
DENSE_TARGET_S, EXPERTS_TARGET_S, LONG_PROMPT_TIMES, RUNS = 5, 10, 1.5, 3
PEER = "import click, numpy, pydantic.main, rich.table, genai_prices.data"
R1 = "--model deepseek-r1 --api-model claude-sonnet-4-5 --monthly-spend 500k"
LLAMA = "--model llama-3.3-70b --api-model gpt-4o --monthly-spend 60k"
LONG = "--input-tokens 100k --ttft-ms 60000"
CASES = {
    "Llama 3.3 70B": LLAMA,
    "Llama 3.3 70B, long prompts": f"{LLAMA} {LONG}",
    "Llama 3.1 8B": "--model llama-3.1-8b --api-model gpt-4o-mini --monthly-spend 20k",
    "Llama 3.1 405B, tight SLO": "--model llama-405b --api-model gpt-4o --monthly-spend 1M --tpot-ms 25",
    "DeepSeek R1": R1,
    "DeepSeek R1, long prompts": f"{R1} {LONG}",
    "gpt-oss 120B": "--model gpt-oss-120b --api-model gpt-4o --monthly-spend 300k",
    "Qwen3 235B, wordy": "--model qwen3-235b --api-model gpt-4o --monthly-spend 300k --output-tokens 2k",
}


def measure(command: list[str], folder: str) -> tuple[bytes, float, float]:
    """Its output, and the medians of its CPU and wall seconds."""
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    environment["PYTHONPYCACHEPREFIX"] = folder
    cpu_s, wall_s = [], []
    for _ in range(RUNS):
        used, started = sum(os.times()[2:4]), time.perf_counter()
        output = subprocess.run(
            command, cwd=folder, env=environment, stdout=subprocess.PIPE, check=True
        ).stdout
        cpu_s.append(sum(os.times()[2:4]) - used)
        wall_s.append(time.perf_counter() - started)
    return output, statistics.median(cpu_s), statistics.median(wall_s)


def main() -> None:
    taken_s = {}
    with tempfile.TemporaryDirectory() as folder:
        measure([BREAKEVEN, "plan", "--help"], folder)
        peer_s = measure([sys.executable, "-P", "-c", PEER], folder)[1]
        print(f"Importing its libraries: {peer_s:.2f} s of CPU")
        for name, flags in CASES.items():
            output, cpu_s, wall_s = measure([BREAKEVEN, "plan", *flags.split(), "--json"], folder)
            plan, taken_s[name] = json.loads(output), cpu_s
            if not plan["best_fleet"]:
                sys.exit(f"{name}: no fleet was found")
            print(
                f"{name}: {plan['layouts_screened']} layouts, {plan['layouts_simulated']} simulated; "
                f"{cpu_s:.2f} s of CPU ({cpu_s / peer_s:.1f} times the imports), {wall_s:.2f} s of wall time"
            )
    targets_s = {name: DENSE_TARGET_S if name.startswith("Llama") else EXPERTS_TARGET_S for name in CASES}
    for name in ("Llama 3.3 70B", "DeepSeek R1"):
        targets_s[f"{name}, long prompts"] = LONG_PROMPT_TIMES * taken_s[name]
        print(
            f"{name}: long prompts take {taken_s[f'{name}, long prompts'] / taken_s[name]:.2f} times as long"
        )
    missed = [
        f"{name} is over {target_s:.1f} s."
        for name, target_s in targets_s.items()
        if taken_s[name] > target_s
    ]
    sys.exit(" ".join(missed) or 0)


if __name__ == "__main__":
    main()
