"""Progress bars: one for each step on standard error, or one for the whole call in a notebook."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from html import escape
from typing import Any

Advance = Callable[[int], None]
Bars = Callable[[str, int | None], AbstractContextManager[Advance]]
"""Takes a step's title and its total, and shows it for as long as it lasts."""

# Jupyter drops the output of a kernel that sends too much of it.
SECONDS_BETWEEN_UPDATES = 0.25

_bars: ContextVar[Bars | None] = ContextVar("progress bars", default=None)
_quiet: ContextVar[bool] = ContextVar("progress refused", default=False)


@contextmanager
def showing_progress(show: bool | None) -> Iterator[None]:
    """Turn bars on or off for the work inside.

    None does as the enclosing work does, or else shows them on a terminal and in a notebook.
    """
    if show is None and _bars.get():
        yield
        return
    with _bars_for(show) as bars, _setting(_bars, bars), _setting(_quiet, show is False):
        yield


def announce(message: str) -> None:
    """Say what is about to be spent: also in a notebook or a log, unless progress is turned off."""
    if not _quiet.get():
        # A notebook paints standard error red, as if something had gone wrong.
        print(message, file=sys.stdout if _in_notebook() else sys.stderr, flush=True)


@contextmanager
def task(title: str | None, total: int | None = None) -> Iterator[Advance]:
    """A bar for one step, and the function that advances it. Steps inside it stay silent."""
    if title is None or (bars := _bars.get()) is None:
        yield _ignore
        return
    with bars(title, total) as advance, _setting(_bars, _no_bar):
        yield advance


def _bars_for(show: bool | None) -> AbstractContextManager[Bars]:
    if show is not False and _in_notebook():
        return _NotebookBar()
    shown = sys.stderr.isatty() if show is None else show
    return nullcontext(_terminal_bar if shown else _no_bar)


def _in_notebook() -> bool:
    """IPython in a terminal has no kernel."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


@contextmanager
def _setting(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def _ignore(_: int) -> None:
    pass


def _no_bar(title: str, total: int | None) -> AbstractContextManager[Advance]:
    return nullcontext(_ignore)


@contextmanager
def _terminal_bar(title: str, total: int | None) -> Iterator[Advance]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = "{task.description:<26}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bars:
        bar = bars.add_task(title, total=total)
        yield lambda done: bars.advance(bar, done)
        bars.update(bar, total=1, completed=1)


class _NotebookBar:
    """One output, which each step rewrites. It is no widget, so its last state is what is saved.

    It appears with the first step. A thread redraws it, so the clock runs during long steps too.
    """

    def __init__(self) -> None:
        self._started, self._ended = time.monotonic(), threading.Event()
        self._steps, self._title, self._done, self._total = 0, "", 0, 0
        self._output: Any = None
        # The kernel knows by the context which cell an output belongs to.
        self._ticker = threading.Thread(target=copy_context().run, args=[self._tick], daemon=True)

    def __enter__(self) -> Bars:
        return self._step

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._ended.set()
        if self._output is None:
            return
        if self._ticker.is_alive():
            self._ticker.join()
        if kind is None:
            last = _bundle(f"Done in {self._elapsed}", "<progress max=1 value=1></progress>")
        else:
            how = "Interrupted" if issubclass(kind, KeyboardInterrupt) else "Stopped by an error"
            last = _bundle(f"{how} after {self._elapsed}")
        self._output.update(last, raw=True)

    @contextmanager
    def _step(self, title: str, total: int | None) -> Iterator[Advance]:
        self._steps += 1
        self._title, self._done, self._total = title, 0, total or 0
        if self._output is None:
            from IPython.display import DisplayHandle

            self._output = DisplayHandle()
            self._output.display(self._running(), raw=True)
            self._ticker.start()
        yield self._advance
        # What follows may take long, and a full bar would look stuck.
        self._title, self._total = "Working", 0

    def _advance(self, done: int) -> None:
        self._done += done

    def _tick(self) -> None:
        shown = None
        while not self._ended.wait(SECONDS_BETWEEN_UPDATES):
            if (now := self._running()) != shown:
                self._output.update(shown := now, raw=True)

    def _running(self) -> dict[str, str]:
        total = self._total
        share = f" max=100 value={min(100 * self._done // total, 100)}" if total else ""
        words = f"Step {self._steps}: {self._title} ({self._elapsed})"
        return _bundle(words, f"<progress{share}></progress>")

    @property
    def _elapsed(self) -> str:
        minutes, seconds = divmod(max(1, round(time.monotonic() - self._started)), 60)
        return f"{minutes} min " * bool(minutes) + f"{seconds} s"


def _bundle(words: str, bar: str = "") -> dict[str, str]:
    html = f'<div class="rulelens-progress">{bar} {escape(words)}</div>'
    return {"text/plain": words, "text/html": html}
