"""Running entries on one problem, one at a time, and scoring what they hand in."""

import sys
import tempfile
from functools import partial
from importlib.metadata import version
from pathlib import Path

from benchmarks.command import record
from benchmarks.isolation import isolated
from benchmarks.matrices import Matrices
from benchmarks.networks import Networks
from benchmarks.peers.scoring import score
from benchmarks.peers.tools import MODULES, Entry
from benchmarks.store import Row, Store


def run_problem(
    name: str, networks: Networks, entries: list[Entry], cap: float, store: Store
) -> None:
    print(f"{name}: loading the network, or training it the first time", file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="rulelens-problem-") as folder:
        problem = Matrices.write(name, networks, Path(folder))
        samples, features = problem.train()[0].shape
        facts = {
            "problem": name,
            "samples": samples,
            "features": features,
            "test_samples": len(problem.test_labels()),
            "network": problem.fingerprint(),
            "origin": networks.origin,
        }
        forget_other_networks(store, facts, {entry.name for entry in entries})
        for entry in entries:
            row = _measure(entry, problem, cap)
            record(store, f"{name}: {entry.name}", facts | row)


def forget_other_networks(store: Store, facts: Row, to_run: set[str]) -> None:
    """Rows on another network may be replaced, but must not stay beside the new ones."""
    rows, name = store.rows(), facts["problem"]
    stale = {
        key: row
        for key, row in rows.items()
        if row["problem"] == name and row["network"] != facts["network"]
    }
    if any(row["name"] not in to_run for row in stale.values()):
        raise SystemExit(
            f"{store.file} holds results for another {name} network. Run all the tools, use the "
            "same networks as before, or choose another folder with --results."
        )
    store.keep({key: row for key, row in rows.items() if key not in stale})


def _measure(entry: Entry, problem: Matrices, cap: float) -> Row:
    outcome = isolated(partial(entry.job, problem=problem, **entry.options), cap)
    package = MODULES[entry.tool].replace("sklearn", "scikit-learn")
    row = {"name": entry.name, "package": f"{package} {version(package)}"}
    row |= outcome.figures()
    if found := outcome.value:
        row |= score(found, problem.train(), problem.test(), problem.test_labels())
        if found.training_seconds is not None:
            row["training_seconds"] = found.training_seconds
    return row
