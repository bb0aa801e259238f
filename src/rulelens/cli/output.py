"""Results go to standard output, and everything else to standard error."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rulelens.errors import OptionError


def show(renderable: Any) -> None:
    from rich.console import Console

    # Nothing is wrapped on its way into a file or a pipe.
    if sys.stdout.isatty():
        Console().print(renderable)
    else:
        print(renderable)


def show_json(content: Any) -> None:
    print(json.dumps(content, indent=2, allow_nan=False))


def tell(message: str) -> None:
    print(message, file=sys.stderr)


def require_free(paths: Iterable[Path], overwrite: bool) -> None:
    """Checked before the work starts, so that none is wasted."""
    for path in paths:
        blocked = next((folder for folder in path.parents if folder.is_file()), None)
        if blocked or path.is_dir():
            fault = f"{blocked} is a file" if blocked else "it is a folder"
            raise OptionError(f"Cannot write {path}: {fault}.")
        if path.exists() and not overwrite:
            raise OptionError(f"{path} exists. Choose another place, or pass --overwrite.")
