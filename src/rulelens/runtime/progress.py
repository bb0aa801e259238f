"""Progress bars on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_shown: ContextVar[bool] = ContextVar("progress shown", default=False)
_quiet: ContextVar[bool] = ContextVar("progress refused", default=False)


@contextmanager
def showing_progress(show: bool | None) -> Iterator[None]:
    """Turn bars on or off for the work inside. None shows them only on a terminal."""
    token = _shown.set(sys.stderr.isatty() if show is None else show)
    quiet = _quiet.set(show is False)
    try:
        yield
    finally:
        _shown.reset(token)
        _quiet.reset(quiet)


def announce(message: str) -> None:
    """Say what is about to be spent: also in a notebook or a log, unless progress is turned off."""
    if not _quiet.get():
        print(message, file=sys.stderr, flush=True)


@contextmanager
def task(title: str | None, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """A bar for one step, and the function that advances it. Steps inside it stay silent."""
    if title is None or not _shown.get():
        yield lambda _: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = "{task.description:<26}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    bars = Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
    with bars, showing_progress(False):
        bar = bars.add_task(title, total=total)
        yield lambda done: bars.advance(bar, done)
        bars.update(bar, total=1, completed=1)
