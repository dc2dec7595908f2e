"""Run a command under a cap on memory and time, and say what it used."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

BREAKEVEN = Path(sys.executable).with_name("breakeven")
MOST_MIB, MOST_CPU_S = 2048, 600


class Used(NamedTuple):
    cpu_s: float
    """Of the command and its children, in every thread."""
    peak_mib: float
    """Sampled, since the kernel's figure would include the memory of the benchmark that started it."""


def run(*arguments: object, folder: Path, program: Path = BREAKEVEN) -> Used:
    """Run the program in a folder. The benchmark ends if it fails or passes a cap."""
    command, peak_mib = [str(program), *map(str, arguments)], 0.0
    with tempfile.TemporaryFile() as errors:
        process = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=errors)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            with suppress(psutil.NoSuchProcess):
                peak_mib = max(peak_mib, process.memory_info().rss / 2**20)
                if peak_mib > MOST_MIB or process.cpu_times().user > MOST_CPU_S:
                    errors.write(b"It passed the cap on memory or time.")
                    process.kill()
            time.sleep(0.02)
        _, status, usage = ended
        if status:
            errors.seek(0)
            raise SystemExit(f"{' '.join(command)} failed: {errors.read().decode()[-1000:]}")
    return Used(usage.ru_utime + usage.ru_stime, peak_mib)
