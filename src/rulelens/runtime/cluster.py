"""Jobs on a Dask cluster.

The shared data travels as a worker plugin. The scheduler then gives it to each worker exactly
once, also to one that replaces a worker that died. Scattered data would be lost with its holders,
and moved about by the memory manager.
"""

import pickle
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import cloudpickle
import dask
from distributed import Client, KilledWorker, WorkerPlugin, get_worker

from rulelens.errors import ClusterError, LimitError, first_line
from rulelens.runtime.workers import Crew, Data, Item, Result

# Dask's messages hold no longer string of bytes.
MOST_SHARED_BYTES = 2**32 - 2**20
SECONDS_FOR_A_WORKER = 60


@contextmanager
def sharing(client: Client, data: Data) -> Iterator[Crew[Data]]:
    name = f"rulelens-{uuid.uuid4().hex}"
    holder = _Holder(cloudpickle.dumps(data))
    if holder.size > MOST_SHARED_BYTES:
        raise LimitError("A cluster takes 4 GB of codes at most. Use fewer samples, or no cluster.")
    try:
        with _explained():
            client.wait_for_workers(1, SECONDS_FOR_A_WORKER)
            size = sum(client.nthreads().values())
            client.register_plugin(holder, name)
        del holder
        yield _Cluster(max(size, 1), client, name)
    finally:
        # The first error says more than that the clearing up failed, too.
        with suppress(Exception):
            client.unregister_worker_plugin(name)


class _Holder(WorkerPlugin):
    """Opens the data in the first job that needs it, so that a failure reaches the caller."""

    def __init__(self, content: bytes) -> None:
        self._content: bytes | None = content
        self.size = len(content)

    def setup(self, worker: Any) -> None:
        self._lock = threading.Lock()

    def data(self) -> Any:
        with self._lock:
            if self._content is not None:
                self._data, self._content = pickle.loads(self._content), None
            return self._data


@dataclass(frozen=True)
class _Cluster(Crew[Data]):
    client: Client
    name: str

    def stream(
        self, job: Callable[[Data, Item], Result], items: Iterable[Item], at_once: bool = False
    ) -> Iterator[Result]:
        waiting: deque[Any] = deque()
        try:
            for item in items:
                waiting.append(self._submit(job, item))
                if not at_once and len(waiting) > 2 * self.size:
                    yield _result(waiting.popleft())
            while waiting:
                yield _result(waiting.popleft())
        finally:
            for future in waiting:
                future.release()

    def _submit(self, job: Callable[[Data, Item], Result], item: Item) -> Any:
        # Pickled here, or Dask would search the item for futures. A shard is large on purpose.
        parcel = cloudpickle.dumps((job, item))
        with (
            _explained(),
            dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}),
        ):
            return self.client.submit(_run, self.name, parcel, key=f"rulelens-{uuid.uuid4().hex}")


def _run(name: str, parcel: bytes) -> Any:
    job, item = pickle.loads(parcel)
    return job(get_worker().plugins[name].data(), item)  # type: ignore[attr-defined]


def _result(future: Any) -> Any:
    with _explained():
        return future.result()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except KilledWorker as error:
        raise ClusterError(
            "One job killed several workers in turn. Give them more memory, or use no cluster."
        ) from error
    except TimeoutError as error:
        raise ClusterError(
            f"The cluster has no worker that answers: {first_line(error)}"
        ) from error
    except (ImportError, OSError, CancelledError) as error:
        raise ClusterError(
            f"The cluster failed: {first_line(error)}. It must be running, and its scheduler and "
            "workers need this version of rulelens."
        ) from error
