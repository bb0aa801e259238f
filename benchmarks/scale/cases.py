"""The generated cases, and how each is handed to rulelens."""

import hashlib
import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

import rulelens
from benchmarks.isolation import Clock, timed
from benchmarks.store import Row
from benchmarks.synthetic import TEST, TOY, Customers, Synthetic, Texts

GROWTH = 10
GROWN = ("samples", "features", "classes")
TEST_SAMPLES, LOADER_BATCH = 10_000, 4096


@dataclass(frozen=True)
class Case:
    title: str
    data: Synthetic | Customers | Texts
    source: Literal["memory", "csv", "parquet", "mapped", "loader"] = "memory"
    call: Literal["describe", "extract"] = "describe"
    twin: str = ""
    """Another case, whose rules and scores this one must repeat."""
    dask: bool = False


def cases(quick: bool) -> dict[str, Case]:
    table = Customers(300, 9) if quick else Customers(1_000_000, 20)
    matrix = TOY if quick else Synthetic(1_000_000, 512, 4)
    texts = Texts(300, 200) if quick else Texts(100_000, 20_000)
    base = TOY if quick else Synthetic(5000, 100, 3)
    grown = {name: replace(base, **{name: GROWTH * getattr(base, name)}) for name in GROWN}
    return {
        "frame": Case("a DataFrame", table),
        "csv": Case("the same as a CSV file", table, "csv", twin="frame"),
        "parquet": Case("the same as Parquet, on Dask", table, "parquet", twin="frame", dask=True),
        "mapped": Case("a memory-mapped .npy file", matrix, "mapped"),
        "loader": Case("the same through a `DataLoader`", matrix, "loader", twin="mapped"),
        "extract": Case("`extract` on the mapped file", matrix, "mapped", "extract"),
        "texts": Case("texts", texts),
        "base": Case("base", base),
        **{name: Case(f"ten times the {name}", data) for name, data in grown.items()},
        "dask": Case("ten times the samples, on Dask", grown["samples"], twin="samples", dask=True),
    }


class Rows(Dataset):
    """Samples one at a time, as a user's own data set gives them."""

    def __init__(self, inputs: np.ndarray) -> None:
        self.inputs = inputs

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, index: int) -> torch.Tensor:
        return torch.from_numpy(self.inputs[index].copy())


def generated(clock: Clock, case: Case, threads: int) -> Row:
    """The call and then `evaluate` on all the samples, under one watch on the memory."""
    data, call = case.data, getattr(rulelens, case.call)
    model, inputs = data.network(), _inputs(case, clock.folder)
    toy = cases(quick=True)["frame" if isinstance(data, Customers) else "base"].data
    call(toy.network(), toy.inputs(toy.samples), size=4)  # For the lazy imports and the kernels.

    with _cluster(case.dask, threads) as client:

        def both() -> tuple[rulelens.Explanation, float, Any]:
            found = call(model, inputs, n_jobs=threads, client=client, progress=False)
            return found, *timed(lambda: found.evaluate(inputs, client=client))

        found, seconds, scores = clock.time(both, repeat_if_short=False)
    result = repr([str(found.rules), found.scores.fidelity, scores.fidelity])
    return figures(found, data.inputs(min(TEST_SAMPLES, data.samples), TEST)) | {
        "seconds": clock.seconds - seconds,
        "evaluate_seconds": seconds,
        "result": hashlib.sha256(result.encode()).hexdigest()[:12],
    }


def _inputs(case: Case, folder: Path) -> Any:
    data = case.data
    if isinstance(data, Synthetic) and case.source != "memory":
        data.write(folder / "inputs.npy")
        mapped = np.load(folder / "inputs.npy", mmap_mode="r")
        loader = DataLoader(Rows(np.asarray(mapped)), LOADER_BATCH)
        return loader if case.source == "loader" else mapped
    inputs, path = data.inputs(data.samples), folder / f"inputs.{case.source}"
    if case.source == "memory":
        return inputs
    from pyarrow import Table, csv, parquet  # pandas takes ten times as long to write a CSV file.

    write = csv.write_csv if case.source == "csv" else parquet.write_table
    write(Table.from_pandas(inputs), path)
    return path


@contextmanager
def _cluster(wanted: bool, workers: int) -> Iterator[Any]:
    """A client of so many worker processes on this machine."""
    if not wanted:
        yield None
        return
    from distributed import Client, LocalCluster

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, **local) as own,
        Client(own) as client,
    ):
        for module in (__name__, "rulelens.extraction.steps"):
            client.run(_import, module)
        yield client


def _import(module: str) -> None:
    importlib.import_module(module)


def timed_extraction(clock: Clock, model: Any, inputs: Any, threads: int) -> rulelens.Explanation:
    """A toy goes first, to do the lazy imports and to compile or load the kernels."""
    rulelens.extract(TOY.network(), TOY.inputs(TOY.samples))
    return clock.time(
        lambda: rulelens.extract(model, inputs, n_jobs=threads), repeat_if_short=False
    )


def figures(explanation: rulelens.Explanation, x_test: Any) -> Row:
    return {"size": explanation.size, "fidelity": explanation.evaluate(x_test).fidelity}
