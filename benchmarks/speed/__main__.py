"""Time the waits that a user notices. Runs are merged into the results."""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import command
from benchmarks.isolation import Clock, isolated
from benchmarks.matrices import Matrices
from benchmarks.networks import Networks
from benchmarks.speed import jobs
from benchmarks.speed.tables import LIMITED, TITLES, describe
from benchmarks.store import Row


def main(arguments: list[str] | None = None) -> None:
    parser = command.parser_for("speed", __doc__)
    command.add_network_options(parser)
    names = [*TITLES, *LIMITED]
    parser.add_argument("--cases", nargs="+", choices=names, default=names)
    given = parser.parse_args(arguments)

    with command.recording("speed", given, describe) as store:
        if given.page:
            return
        with tempfile.TemporaryDirectory(prefix="rulelens-problem-") as folder:
            cases = _cases(given, Path(folder))
            for name in given.cases:
                command.record(store, name, cases[name]())


def _cases(given: argparse.Namespace, folder: Path) -> dict[str, Callable[[], Row]]:
    networks = partial(command.chosen_networks, given)

    def limited(name: str) -> Row:
        kind = name.partition("-")[2]
        return _run(partial(jobs.limited, kind=kind, networks=networks(), quick=given.quick))

    def predicting() -> Row:
        return _run(partial(jobs.predicting, problem=Matrices.write("mnist", networks(), folder)))

    return {
        "predict": predicting,
        "help": lambda: _run(jobs.starting),
        "compile": lambda: _compiling(networks(), folder / "kernels"),
        "threads": lambda: _run(partial(jobs.searching, quick=given.quick)),
        "passes": lambda: _run(partial(jobs.in_passes, networks=networks(), call="extract")),
        "page": lambda: _run(partial(jobs.in_passes, networks=networks(), call="describe")),
        "wide": lambda: _run(partial(jobs.in_trees, quick=given.quick)),
        **{name: partial(limited, name) for name in LIMITED},
    }


def _run(job: Callable[[Clock], Row], **variables: str) -> Row:
    outcome = isolated(job, threads=2, variables=variables)
    return {"status": "done"} | outcome.value if outcome.value else outcome.figures()


def _compiling(networks: Networks, empty: Path) -> Row:
    job = partial(jobs.first_page, networks=networks)
    runs = [_run(job, NUMBA_CACHE_DIR=str(empty)) for _ in range(2)]
    if failed := [run for run in runs if run["status"] == "failed"]:
        return failed[0]
    cold, warm = (run["seconds"] for run in runs)
    return {"status": "done", "seconds": cold - warm, "cold": cold, "warm": warm}


if __name__ == "__main__":
    main()
