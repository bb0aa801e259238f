"""Independent jobs, on threads or on a Dask cluster. The kernels release the GIL."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral
from operator import call
from typing import Any, Generic, TypeVar

from rulelens.errors import ClusterError, OptionError, first_line
from rulelens.runtime import deadline
from rulelens.runtime.progress import task

Data = TypeVar("Data")
Item = TypeVar("Item")
Result = TypeVar("Result")

SECONDS_TO_CONNECT = 10

_thread = threading.local()


def checkpoint() -> None:
    """End a job whose caller has given up, as after Ctrl-C, and optional work that is out of time.

    Long work calls it often, and so does every batch for a model.
    """
    deadline.check()
    pool = getattr(_thread, "pool", None)
    if pool is not None and pool.stop.is_set():
        raise CancelledError


@dataclass(frozen=True)
class Crew(ABC, Generic[Data]):
    """Workers that all hold the same data. A job takes that and an item, and changes neither."""

    size: int
    """How many jobs run at one time."""

    def map(
        self, job: Callable[[Data, Item], Result], items: Iterable[Item], title: str | None = None
    ) -> list[Result]:
        """The results in the order of the items."""
        items, results = list(items), []
        with task(title, len(items)) as advance:
            for result in self.stream(job, items, at_once=len(items) > 1):
                results.append(result)
                advance(1)
        return results

    @abstractmethod
    def stream(
        self, job: Callable[[Data, Item], Result], items: Iterable[Item], at_once: bool = False
    ) -> Iterator[Result]:
        """Unless all start `at_once`, few items and results are held, as suits a network's jobs."""


@dataclass(frozen=True)
class Workers:
    """`n_jobs` as in scikit-learn, except that None means every core. `client` is Dask's."""

    n_jobs: int | None = None
    client: Any = None

    def __post_init__(self) -> None:
        if self.n_jobs is not None and not (isinstance(self.n_jobs, Integral) and self.n_jobs):
            raise OptionError(f"n_jobs must be a whole number other than 0, not {self.n_jobs!r}.")
        if self.client is not None and not hasattr(self.client, "register_plugin"):
            raise OptionError(f"client must be a dask.distributed.Client, not {self.client!r}.")

    @property
    def threads(self) -> int:
        if self.n_jobs is not None and self.n_jobs > 0:
            return self.n_jobs
        affinity = getattr(os, "sched_getaffinity", None)
        cores = len(affinity(0)) if affinity else os.cpu_count() or 1
        return max(1, cores + 1 + (self.n_jobs or -1))

    @contextmanager
    def sharing(self, data: Data) -> Iterator[Crew[Data]]:
        if self.client is None:
            with _pool(self.threads) as pool:
                yield _Threads(self.threads, pool, data)
        else:
            from rulelens.runtime.cluster import sharing

            with sharing(self.client, data) as crew:
                yield crew

    def map(
        self, job: Callable[[Item], Result], items: Iterable[Item], title: str | None = None
    ) -> list[Result]:
        """The results in the order of the items, always from this machine's threads."""
        with _pool(self.threads) as pool:
            return _Threads(self.threads, pool, job).map(call, items, title)


ALONE = Workers(1)


@dataclass(frozen=True)
class Helpers(Crew[Data]):
    """For a job with independent parts: those of its caller's threads that are idle take some.

    The job does any part that none has begun, so it never waits for a busy thread. On one thread,
    and on a cluster, it does them all.
    """

    data: Data

    @staticmethod
    def sharing(data: Data) -> "Helpers[Data]":
        return Helpers(1, data)

    @staticmethod
    def idle() -> int:
        """About how many there are just now. No result may depend on it."""
        pool = getattr(_thread, "pool", None)
        return max(0, pool.threads - len(pool.unfinished)) if pool else 0

    def stream(
        self, job: Callable[[Data, Item], Result], items: Iterable[Item], at_once: bool = False
    ) -> Iterator[Result]:
        pool, items = getattr(_thread, "pool", None), list(items)
        offered: list[Any] = [
            pool.offer(job, self.data, item) if pool and at else None
            for at, item in enumerate(items)
        ]
        # All that can be done here is done before waiting for the rest.
        done = {
            at: job(self.data, items[at])
            for at, future in enumerate(offered)
            if not future or future.cancel()
        }
        return (done[at] if at in done else _awaited(own) for at, own in enumerate(offered))


@contextmanager
def connected(scheduler: str | None) -> Iterator[Any]:
    """A Dask client for the scheduler at this address, if there is an address."""
    if scheduler is None:
        yield None
        return
    from distributed import Client

    try:
        client = Client(scheduler, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"No Dask scheduler answers at {scheduler!r}: {first_line(error)}"
        ) from error
    with client:
        yield client


@dataclass(frozen=True)
class _Threads(Crew[Data]):
    """The same threads serve every round, since new ones start with cold caches and memory."""

    pool: "_Pool | None"
    data: Data

    def stream(
        self, job: Callable[[Data, Item], Result], items: Iterable[Item], at_once: bool = False
    ) -> Iterator[Result]:
        if self.pool and at_once:
            return map(_awaited, [self.pool.offer(job, self.data, item) for item in items])
        # One at a time, since a framework brings its own threads.
        return (self._here(job, item) for item in items)

    def _here(self, job: Callable[[Data, Item], Result], item: Item) -> Result:
        """On the caller's thread. The pool's are idle, so they can be the job's `Helpers`."""
        outer = getattr(_thread, "pool", None)
        _thread.pool = outer or self.pool
        try:
            return job(self.data, item)
        finally:
            _thread.pool = outer


class _Pool(ThreadPoolExecutor):
    def __init__(self, threads: int) -> None:
        super().__init__(threads, "rulelens", setattr, (_thread, "pool", self))
        self.threads, self.stop = threads, threading.Event()
        self.unfinished: set[Future[Any]] = set()

    def offer(self, job: Callable[[Data, Item], Result], data: Data, item: Item) -> Future[Result]:
        self.unfinished.add(future := self.submit(job, data, item))
        future.add_done_callback(self.unfinished.discard)
        return future


@contextmanager
def _pool(threads: int) -> Iterator[_Pool | None]:
    """None for one thread. On leaving, jobs that still run are told to stop."""
    if threads == 1:
        yield None
        return
    pool = _Pool(threads)
    try:
        yield pool
    finally:
        pool.stop.set()
        pool.shutdown(wait=False, cancel_futures=True)


def _awaited(future: Future[Result]) -> Result:
    # An endless wait misses a Ctrl-C that comes just before it, or to a worker.
    while not wait([future], timeout=0.1).done:
        pass
    return future.result()
