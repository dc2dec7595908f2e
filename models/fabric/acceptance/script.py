"""The shell script that gathers a node's evidence."""

import shlex
from importlib.resources import files
from string import Template

from models.fabric.acceptance.sold import Sold
from models.text import printable

_NVIDIA = """\
save nvidia-smi.txt nvidia-smi
save gpus.csv nvidia-smi --format=csv,noheader \\
    --query-gpu=index,name,memory.total,driver_version,pcie.link.gen.max,pcie.link.width.max,pcie.link.width.current
save topo.txt nvidia-smi topo -m
save nvlink.txt nvidia-smi nvlink --status
gpus=$(grep -c '^[0-9][0-9]*,' "$out/gpus.csv")"""
_AMD = """\
save rocm-smi.txt rocm-smi --showproductname --showdriverversion
save topo.txt rocm-smi --showtopo
gpus={gpus}"""


class _ShellTemplate(Template):
    delimiter = "@@"


def gathering_script(sold: Sold, subject: str, verify_flags: str, group_gpus: int, token_bytes: int) -> str:
    """Write the script for `group_gpus` that exchange `token_bytes` a token. The two texts are quoted
    safely."""
    template = (files("configs") / "acceptance" / "gather.sh").read_text(encoding="utf-8")
    return _ShellTemplate(template).substitute(
        subject=_one_line(subject),
        verify_flags=shlex.quote(_one_line(verify_flags)),
        inventory=_AMD.format(gpus=sold.system.gpus_per_node) if sold.is_amd else _NVIDIA,
        group_gpus=group_gpus,
        token_bytes=token_bytes,
    )


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())
