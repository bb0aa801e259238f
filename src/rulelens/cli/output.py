"""Results go to standard output, and everything else to standard error."""

import json
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from rulelens.runtime.files import reserved

cleanup: ContextVar[ExitStack] = ContextVar("what the command holds until it ends")


def show(renderable: Any) -> None:
    from rich.console import Console

    # Nothing is wrapped on its way into a file or a pipe.
    if sys.stdout.isatty():
        Console().print(renderable)
    else:
        print(renderable)


def reserve(paths: Iterable[Path], overwrite: bool) -> None:
    """Keep these files for the running command, so that none of its work is wasted or lost."""
    cleanup.get().enter_context(reserved(paths, overwrite))


def show_json(content: Any) -> None:
    print(json.dumps(content, indent=2, allow_nan=False))


def tell(message: str) -> None:
    print(message, file=sys.stderr)
