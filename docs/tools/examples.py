"""Runs a page's Python, for the tests and for the pictures."""

import re
import shutil
from contextlib import chdir
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]


def run_examples(page: Path, folder: Path) -> dict[str, Any]:
    """The names that the page's blocks share, after they have run in `folder` as in a clone."""
    shutil.copytree(ROOT / "examples", folder / "examples", dirs_exist_ok=True)
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    names: dict[str, Any] = {}
    with chdir(folder):
        for block in blocks:
            exec(compile(block, str(page), "exec"), names)
    return names
