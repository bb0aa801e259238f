"""Running a network over samples a shard at a time, here or on a cluster."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from rulelens.data.samples import Samples, part_of
from rulelens.models.shipping import packed, unpacked
from rulelens.runtime.progress import task
from rulelens.runtime.workers import Workers, checkpoint

# Input values that are read and converted at one time, and the rows, whatever they give.
VALUES_AT_ONCE, MOST_ROWS = 2**21, 8192

Result = TypeVar("Result")


@dataclass(frozen=True)
class Shard:
    samples: Samples
    rows: np.ndarray
    """Their numbers among all the samples."""


def shards_of(samples: Samples, rows: np.ndarray | None = None) -> Iterator[Shard]:
    rows = np.arange(len(samples)) if rows is None else rows
    size = int(np.clip(VALUES_AT_ONCE // math.prod(samples.shape[1:]), 1, MOST_ROWS))
    for start in range(0, len(rows), size):
        yield Shard(part_of(samples, rows[start : start + size]), rows[start : start + size])


def results(
    job: Callable[[Shard], Result], shards: Iterable[Shard], workers: Workers,
    title: str | None, n_rows: int,
) -> Iterator[Result]:  # fmt: skip
    """In order. The job holds the network, and goes to each worker once."""
    with task(title, n_rows) as advance, workers.sharing(_Shipped(job)) as crew:
        for count, result in crew.stream(_Shipped.run, shards):
            yield result
            advance(count)
            if (n_rows := n_rows - count) > 0:
                checkpoint()  # On a cluster, the model's own batches know of no time limit.


@dataclass(frozen=True)
class _Shipped(Generic[Result]):
    job: Callable[[Shard], Result]

    def run(self, shard: Shard) -> tuple[int, Result]:
        return len(shard.rows), self.job(shard)

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrived, (packed(self.job),)


def _arrived(content: bytes) -> _Shipped[Any]:
    return _Shipped(unpacked(content))
