"""A time limit on a whole call.

The call runs under `time_limit`, and each `step` of it gets a share of the time that is left. Work
that the result can do without goes inside `optional`: once its step is out of time, the next batch
for the model, or any other `checkpoint`, ends it. A search looks at its `Deadline` itself, since it
must leave its best rules so far. Either way the step is noted as cut short.
"""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar, get_args

Step = Literal["features", "confirming", "synthetic samples", "search", "wording"]
Item = TypeVar("Item")

# However long `unavoidable` work takes, it leaves this share of the limit to the steps after it.
LEAST_LEFT = 0.5


@dataclass(eq=False)
class Deadline:
    """A moment on this process's clock. Jobs that may run elsewhere are given seconds instead."""

    end: float = math.inf
    step: Step = "search"
    missed: set[Step] = field(default_factory=set)
    """Shared by all the deadlines of one call."""

    @staticmethod
    def after(seconds: float | None) -> "Deadline":
        return current()._in(math.inf if seconds is None else seconds)

    @property
    def left(self) -> float:
        return math.inf if math.isinf(self.end) else max(0.0, self.end - time.monotonic())

    @property
    def passed(self) -> bool:
        """Ask only where a yes leaves work undone: the step then counts as cut short."""
        if late := not self.left:
            self.miss()
        return late

    @property
    def cut_short(self) -> tuple[Step, ...]:
        return tuple(step for step in get_args(Step) if step in self.missed)

    def miss(self) -> None:
        self.missed.add(self.step)

    def noting(self, results: list[tuple[Item, bool]]) -> list[Item]:
        """What `watched` jobs gave. If one was late, this step was."""
        if any(late for _, late in results):
            self.miss()
        return [result for result, _ in results]

    def part(self, share: float) -> "Deadline":
        """The moment at which this share of the remaining time is gone."""
        return self._in(share * self.left)

    def _in(self, seconds: float) -> "Deadline":
        end = time.monotonic() + seconds if math.isfinite(seconds) else math.inf
        return Deadline(end, self.step, set() if self is NEVER else self.missed)


NEVER = Deadline()


class OutOfTime(BaseException):
    """Ends `optional` work. Like an interrupt, it must pass the handlers of a model's errors."""


@dataclass(frozen=True)
class _State:
    seconds: float = math.inf
    deadlines: tuple[Deadline, ...] = (NEVER,)
    """That of the call, and then those of the steps inside it."""
    optional: bool = False


_state = ContextVar("time limit", default=_State())  # noqa: B039


def current() -> Deadline:
    """That of the step which this thread is in."""
    return _state.get().deadlines[-1]


@contextmanager
def time_limit(seconds: float | None) -> Iterator[Deadline]:
    seconds = math.inf if seconds is None else seconds
    with _entered(_State(seconds, (NEVER._in(seconds),))):
        yield current()


@contextmanager
def step(name: Step, share: float = 1, until: Deadline | None = None) -> Iterator[Deadline]:
    """It gets a share of the time that is left. What it does not use goes to the later steps."""
    state, own = _state.get(), replace((until or current()).part(share), step=name)
    with _entered(replace(state, deadlines=(*state.deadlines, own))):
        yield own


@contextmanager
def optional() -> Iterator[None]:
    """What is inside may end at any `checkpoint`. Whatever it has done by then must be valid.

    >>> with time_limit(0) as limit, step("wording"), optional():
    ...     check()
    ...     print("never reached")
    >>> limit.cut_short
    ('wording',)
    """
    with suppress(OutOfTime), _entered(replace(_state.get(), optional=True)):
        yield


@contextmanager
def unavoidable() -> Iterator[None]:
    """For reading the samples, and the model's one pass over them. The steps keep their shares."""
    state = _state.get()
    before = [own.left for own in state.deadlines]
    with _entered(replace(state, optional=False)):
        yield
    if 0 < before[0] < math.inf:
        left = max(state.deadlines[0].left, min(before[0], LEAST_LEFT * state.seconds))
        now = time.monotonic()
        for own, seconds in zip(state.deadlines, before, strict=True):
            own.end = now + seconds * left / before[0]


def watched(work: Callable[..., Item], *arguments: Any) -> tuple[Item, bool]:
    """With whether the job ran out of its seconds, which another thread or process cannot note."""
    with time_limit(None) as limit:
        return work(*arguments), bool(limit.cut_short)


def check() -> None:
    if _state.get().optional and current().passed:
        raise OutOfTime


def in_time(items: Iterable[Item], fewest: int = 1) -> Iterator[Item]:
    """So many items in any case, and the others while the step has time."""
    deadline = current()
    for count, item in enumerate(items):
        if count >= fewest and deadline.passed:
            return
        yield item


@contextmanager
def _entered(state: _State) -> Iterator[None]:
    token = _state.set(state)
    try:
        yield
    finally:
        _state.reset(token)
