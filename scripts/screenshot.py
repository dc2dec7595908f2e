"""Run the demo and save its dashboard as docs/dashboard.png. Needs the fonts Fira Code and DejaVu."""

import asyncio
import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import resvg_py

from tui.dashboard.app import Dashboard

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "dashboard.png"
SIZE = (156, 53)


async def screenshot(config: Path) -> str:
    app = Dashboard(config)
    async with app.run_test(size=SIZE) as pilot:
        while app.data is None:
            await pilot.pause(0.2)
        await pilot.pause(1)
        return app.export_screenshot()


if __name__ == "__main__":
    if not subprocess.check_output(["fc-list", "Fira Code"]):
        sys.exit("Install the font Fira Code (fonts-firacode). Without it the picture has no text.")
    os.environ.pop("NO_COLOR", None)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        breakeven = Path(sys.executable).with_name("breakeven")
        subprocess.run([breakeven, "demo", "--no-dashboard", "--dir", folder], check=True)
        svg = asyncio.run(screenshot(Path("breakeven.toml")))
    PICTURE.write_bytes(bytes(resvg_py.svg_to_bytes(svg_string=svg)))
