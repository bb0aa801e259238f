"""PyTorch loaders and data sets as samples. Only `as_dataset` imports this, once it meets one."""

import math
import random
import threading
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.utils import data

from rulelens.data.dataset import Dataset, UnreadLabels
from rulelens.data.loaders.batches import Batch, require_alike, split, spooled
from rulelens.data.loaders.several import apart
from rulelens.data.samples import LazySamples, as_array, spread
from rulelens.errors import DataError, RulelensError, first_line

# Rows that are read twice, to see whether the data set gives the same again.
TRIAL_ROWS = 16
# Bounds on what is collated at one time.
ROWS_AT_ONCE, VALUES_AT_ONCE = 1024, 2**22
STREAM_BATCH = 64

Reader = Callable[[np.ndarray], Batch]
_LOCK = threading.RLock()


def read_loader(source: Any, names: Collection[str] = ()) -> Dataset:
    """`names` are those of several inputs, or of the keys that hold further ones."""
    found = _read(source, names)
    return replace(found, inputs=apart(found.inputs))


def _read(source: Any, names: Collection[str]) -> Dataset:
    """The rows in the data set's order, read when they are wanted if that gives the same twice."""
    with _reading():
        is_loader = isinstance(source, data.DataLoader)
        loader = source if is_loader else data.DataLoader(source, STREAM_BATCH)
        if isinstance(loader.dataset, data.IterableDataset) or loader.batch_sampler is None:
            with _borrowed_generators():
                _seed(0)
                left: dict[str, bool] = {}
                return Dataset(*spooled(_streamed(loader, left, names)), shuffled=True, others=left)
        rows, shuffled = _rows_of(loader)
        if not len(rows):
            raise DataError("The loader gives no samples.")
        dataset: Any = loader.dataset
        while type(dataset) is data.Subset:
            dataset, rows = dataset.dataset, as_array(dataset.indices)[rows]
        plain = type(dataset).__getitem__ is data.TensorDataset.__getitem__
        collated = loader.collate_fn is data.default_collate
        if plain and collated and (found := _of_tensors(dataset.tensors, rows, names)):
            return Dataset(*found, shuffled=shuffled)
    read = _Collating(dataset, loader.collate_fn, names)
    samples = Loaded(read, rows)
    repeats = samples.repeats()
    if not repeats or samples.dtype == object or samples.dtype.names:
        # A collate_fn that does not repeat may sort or mix the rows, so their order is not known.
        kept = spooled(samples.batches(np.arange(len(rows))))
        return Dataset(*kept, shuffled=shuffled or not repeats, others=read.others)
    return Dataset(samples, samples.labels, shuffled=shuffled, others=read.others)


class Loaded(LazySamples):
    """Notes the labels of the rows that it reads."""

    def __init__(self, read: Reader, keys: np.ndarray) -> None:
        self._read, self._keys = read, keys
        self._first = inputs, labels = read(keys[:2])
        self.shape, self.dtype = (len(keys), *inputs.shape[1:]), inputs.dtype
        self.labels = None if labels is None else Labels(self, labels)

    def read(self, rows: np.ndarray) -> np.ndarray:
        values, filled = np.empty((len(rows), *self.shape[1:]), self.dtype), 0
        for inputs, _ in self.batches(rows):
            values[filled : filled + len(inputs)] = inputs
            filled += len(inputs)
        return values

    def batches(self, rows: np.ndarray) -> Iterator[Batch]:
        values = self.dtype.itemsize // 4 if self.dtype.names else math.prod(self.shape[1:])
        size = int(np.clip(VALUES_AT_ONCE // max(values, 1), 1, ROWS_AT_ONCE))
        for start in range(0, len(rows), size):
            part = rows[start : start + size]
            batch = self._read(self._keys[part])
            require_alike(batch, self._first)
            if self.labels is not None and batch[1] is not None:
                self.labels.note(part, batch[1])
            yield batch

    def repeats(self) -> bool:
        """Whether a row is the same when it is read again, in another place among other rows."""
        rows = spread(len(self), TRIAL_ROWS)
        some = np.roll(np.arange(len(rows)), 1)[: max(2, len(rows) - 2)]
        first, second = self._read(self._keys[rows]), self._read(self._keys[rows[some]])
        return all(
            old is None or (new is not None and _equal(old[some], new))
            for old, new in zip(first, second, strict=True)
        )


class Labels(UnreadLabels):
    """Becomes an array on demand. That reads only the rows that have not been read yet."""

    def __init__(self, samples: Loaded, example: np.ndarray) -> None:
        self._samples = samples
        self._values = np.zeros((len(samples), *example.shape[1:]), example.dtype)
        self._known = np.zeros(len(samples), bool)

    def note(self, rows: np.ndarray, labels: np.ndarray) -> None:
        self._values = self._values.astype(np.result_type(self._values, labels), copy=False)
        self._values[rows], self._known[rows] = labels, True

    def __len__(self) -> int:
        return len(self._values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        for _ in self._samples.batches(np.flatnonzero(~self._known)):
            pass
        return np.array(self._values, dtype, copy=copy)


class _Collating:
    """Reads rows as a loader does. Random augmentation is seeded by the row, so that it repeats."""

    def __init__(
        self, dataset: Any, collate: Callable[[list[Any]], Any], names: Collection[str]
    ) -> None:
        self._dataset, self._collate, self._names = dataset, collate, names
        self._random = False
        self.others: dict[str, bool] = {}

    def __call__(self, keys: np.ndarray) -> Batch:
        with _reading(), _borrowed_generators():
            # Seeding takes longer than reading a plain row, so it waits until something is drawn.
            if not self._random:
                before = _generator_state()
                items = self._items(keys.tolist())
                self._random = _generator_state() != before
            if self._random:
                items = [self._seeded(key) for key in keys.tolist()]
            _seed(keys[0].tolist(), 2**30)
            batch = split(self._collate(items), self.others, self._names)
        if len(batch[0]) != len(keys):
            raise DataError(
                f"The loader's collate_fn makes {len(batch[0])} rows of {len(keys)} samples. "
                "It must give one row for each, along the first axis."
            )
        return batch

    def _items(self, keys: list[Any]) -> Any:
        if together := getattr(self._dataset, "__getitems__", None):
            return together(keys)
        return [self._dataset[key] for key in keys]

    def _seeded(self, key: Any) -> Any:
        _seed(key)
        return self._items([key])[0]


def _of_tensors(
    tensors: tuple[Any, ...], rows: np.ndarray, names: Collection[str]
) -> tuple[Any, Any] | None:
    """Whole tensors are indexed at once, a hundred times as fast as collating their rows."""
    dtype = split([tensor[:TRIAL_ROWS] for tensor in tensors], {}, names)[0].dtype
    if dtype.kind == "O":
        return None  # Ids with their mask.
    if dtype.names:
        return split([tensor[rows] for tensor in tensors], {}, names)
    if np.array_equal(rows, np.arange(len(tensors[0]))):
        return split(tensors, {})
    samples = Loaded(lambda keys: (as_array(tensors[0][keys]), None), rows)
    return samples, as_array(tensors[1])[rows] if tensors[1:] else None


def _streamed(loader: Any, left: dict[str, bool], names: Collection[str]) -> Iterator[Batch]:
    """In this process and with the last batch, so that workers and batch sizes change nothing."""
    own = data.DataLoader(loader.dataset, loader.batch_size, collate_fn=loader.collate_fn)
    if not isinstance(loader.dataset, data.IterableDataset):
        sampler = None if type(loader.sampler) is data.RandomSampler else loader.sampler
        own = data.DataLoader(loader.dataset, None, sampler=sampler, collate_fn=loader.collate_fn)
    with _reading():
        yield from (split(batch, left, names) for batch in own)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (RulelensError, MemoryError):
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {first_line(error)}"
        raise DataError(f"The loader or its data set fails with {cause}") from error


def _equal(first: np.ndarray, second: np.ndarray) -> bool:
    if first.dtype.names:
        return all(_equal(first[name], second[name]) for name in first.dtype.names)
    if first.dtype == object:
        return first.tolist() == second.tolist()
    return np.array_equal(first, second, equal_nan=first.dtype.kind == second.dtype.kind == "f")


def _rows_of(loader: Any) -> tuple[np.ndarray, bool]:
    """The keys in a fixed order, and whether the loader gives them in another."""
    sampler, batched = loader.batch_sampler, True
    if type(sampler) is data.BatchSampler:
        sampler, batched = sampler.sampler, False
    kind = type(sampler)
    if kind in (data.SequentialSampler, data.RandomSampler):
        return np.arange(len(sampler.data_source)), kind is data.RandomSampler
    if kind is data.SubsetRandomSampler:
        return as_array(sampler.indices), True
    if kind is data.WeightedRandomSampler:
        return np.flatnonzero(as_array(sampler.weights)), True
    with _borrowed_generators():
        _seed(0)
        drawn = as_array([key for batch in sampler for key in batch] if batched else list(sampler))
    if isinstance(sampler, list | tuple | range | np.ndarray):
        return drawn, False
    rows = np.unique(drawn, axis=0)
    return rows, not np.array_equal(rows, drawn)


@contextmanager
def _borrowed_generators() -> Iterator[None]:
    """The global generators, on which augmentation draws, are left as they were found."""
    with _LOCK:
        python, numpy = random.getstate(), np.random.get_state(legacy=False)  # noqa: NPY002
        own = torch.default_generator.get_state()
        try:
            yield
        finally:
            random.setstate(python)
            np.random.set_state(numpy)  # noqa: NPY002
            torch.default_generator.set_state(own)


def _seed(key: Any, offset: int = 0) -> None:
    number = offset + (abs(key) if isinstance(key, int) else zlib.crc32(repr(key).encode()))
    # The three share one algorithm, so with one seed they would draw alike.
    random.seed(3 * number)
    np.random.seed((3 * number + 1) % 2**32)  # noqa: NPY002
    torch.default_generator.manual_seed(3 * number + 2)


def _generator_state() -> tuple[Any, ...]:
    """Differs from an earlier one if anything was drawn in between."""
    numpy = np.random.get_state(legacy=False)  # noqa: NPY002
    own = [np.asarray(value).tobytes() for value in numpy["state"].values()]
    torchs = torch.default_generator.get_state().numpy().tobytes()
    return random.getstate(), own, numpy["has_gauss"], torchs
