"""Independent jobs on threads. The kernels release the GIL, so threads use every core."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass
from numbers import Integral
from typing import TypeVar

from rulelens.errors import OptionError
from rulelens.progress import task

Item = TypeVar("Item")
Result = TypeVar("Result")

_thread = threading.local()


def checkpoint() -> None:
    """End the calling job if its caller has given up, as after Ctrl-C. Long jobs call it often."""
    stop = getattr(_thread, "stop", None)
    if stop is not None and stop.is_set():
        raise CancelledError


@dataclass(frozen=True)
class Workers:
    """`n_jobs` as in scikit-learn, except that None means every core."""

    n_jobs: int | None = None

    def __post_init__(self) -> None:
        if self.n_jobs is not None and not (isinstance(self.n_jobs, Integral) and self.n_jobs):
            raise OptionError(f"n_jobs must be a whole number other than 0, not {self.n_jobs!r}.")

    @property
    def threads(self) -> int:
        if self.n_jobs is not None and self.n_jobs > 0:
            return self.n_jobs
        affinity = getattr(os, "sched_getaffinity", None)
        cores = len(affinity(0)) if affinity else os.cpu_count() or 1
        return max(1, cores + 1 + (self.n_jobs or -1))

    def map(
        self, job: Callable[[Item], Result], items: Iterable[Item], title: str | None = None
    ) -> list[Result]:
        """The results in the order of the items, however many threads there are."""
        items = list(items)
        results = []
        with task(title, len(items)) as advance:
            if min(self.threads, len(items)) <= 1:
                for item in items:
                    results.append(job(item))
                    advance(1)
                return results

            stop = threading.Event()
            pool = ThreadPoolExecutor(self.threads, "rulelens", setattr, (_thread, "stop", stop))
            try:
                for future in [pool.submit(job, item) for item in items]:
                    # An endless wait misses a Ctrl-C that comes just before it, or to a worker.
                    while not wait([future], timeout=0.1).done:
                        pass
                    results.append(future.result())
                    advance(1)
            finally:
                stop.set()
                pool.shutdown(wait=False, cancel_futures=True)
        return results
