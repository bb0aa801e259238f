"""What the benchmarks' command lines share."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.networks import Networks
from benchmarks.page import duration, page_for, write_part
from benchmarks.store import RECORDED, Row, Store


def parser_for(name: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"python -m benchmarks.{name}", description=description)
    add = parser.add_argument
    add("--quick", action="store_true", help="run on toy data, print the tables, record nothing")
    add("--page", action="store_true", help="run nothing, and write the page from the results")
    add("--results", type=Path, default=RECORDED, help="another folder for results and page")
    return parser


def add_network_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--networks", type=Path, metavar="FILE.py", help="see docs/results/benchmark.md")
    add("--work", type=Path, default=Path("out/experiments"), help="where networks are kept")


def chosen_networks(given: argparse.Namespace) -> Networks:
    if given.quick:
        return Networks()
    if given.networks:
        if not given.networks.is_file():
            raise SystemExit(f"--networks names {given.networks}, which is not a file.")
        return Networks(file=given.networks.resolve())
    return Networks(data=data_folder(), work=given.work.resolve())


def data_folder() -> Path:
    folder = os.environ.get("RULELENS_DATA")
    if not folder or not Path(folder).is_dir():
        raise SystemExit("Set RULELENS_DATA to the folder with the data sets, or pass --quick.")
    return Path(folder).resolve()


def positive(text: str) -> float:
    if not float(text) > 0:
        raise argparse.ArgumentTypeError(f"{text} is not above 0")
    return float(text)


def record(store: Store, key: str, row: Row) -> None:
    store.put(key, row)
    unit = " s" if row["status"] != "failed" else ""
    print(f"{key}: {duration(row)}{unit}", file=sys.stderr, flush=True)


@contextmanager
def recording(
    name: str, given: argparse.Namespace, describe: Callable[[dict[str, Row], Path], str]
) -> Iterator[Store]:
    """A store for the runs, from which the page is written afterwards. A failed run is an error.

    `describe` takes the rows and the page's folder, for pictures.
    """
    with tempfile.TemporaryDirectory() as scratch:
        results = Path(scratch) if given.quick else given.results
        store, page = Store(results / f"{name}.json"), page_for(name, results)
        yield store
        rows = store.rows()
        text = describe(rows, page.parent) if rows else "No results are recorded."
        write_part(page, name, text)
    print(text if given.quick else f"Wrote {page}")
    if failed := [key for key, row in rows.items() if row["status"] == "failed"]:
        raise SystemExit(f"The results hold failed runs: {'; '.join(failed)}")
