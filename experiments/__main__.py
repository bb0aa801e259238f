"""Reproduce the papers' tables. Trials that are already recorded are not run again."""

import argparse
import os
import re
import tempfile
from pathlib import Path

from experiments.datasets import RealData
from experiments.lab import Lab
from experiments.page import PAGE, write_page
from experiments.results import RECORDED, Results
from experiments.running import TABLES, Choice, run
from experiments.toy_data import ToyData

# The tests of significance need two folds.
QUICK_TRIALS = {"text": 2, "image": 1, "checks": 1}


def main(arguments: list[str] | None = None) -> None:
    parser = _parser()
    given = parser.parse_args(arguments)
    if unknown := [key for key in given.tables if key not in TABLES]:
        parser.error(f"there is no table {unknown[0]}. Choose from {', '.join(TABLES)}.")
    keys = given.tables or list(TABLES)
    if given.quick:
        print(quick_page(keys))
        return
    results = Results(given.results)
    if not given.page:
        folder = os.environ.get("RULELENS_DATA")
        if not folder or not Path(folder).is_dir():
            parser.error("set RULELENS_DATA to the folder with the data sets, or pass --quick.")
        given.work.mkdir(parents=True, exist_ok=True)
        lab = Lab(RealData(Path(folder), given.work), given.work, results)
        run(keys, lab, Choice(given.rows.pattern, given.trials, given.again))
    page = PAGE if given.results == RECORDED else given.results / PAGE.name
    write_page(page, results)
    print(f"Wrote {page}")


def quick_page(keys: list[str]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        lab = Lab(ToyData(work), work, Results(work / "results"))
        for paper, trials in QUICK_TRIALS.items():
            run([key for key in keys if key.startswith(paper)], lab, Choice(trials=trials))
        write_page(work / PAGE.name, lab.results)
        return (work / PAGE.name).read_text("utf-8")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m experiments", description=__doc__)
    add = parser.add_argument
    add("tables", nargs="*", help=f"any of {', '.join(TABLES)}; all by default")
    add("--trials", type=int, help="at most so many trials or folds; the papers' by default")
    add("--rows", type=re.compile, default="", help="only rows that match, such as 'compact'")
    add("--again", action="store_true", help="run the recorded trials of these rows anew")
    add("--results", type=Path, default=RECORDED, help="another folder for results and page")
    add("--work", type=Path, default=Path("out/experiments"), help="where networks are kept")
    add("--page", action="store_true", help="run nothing, and write the page from the results")
    add("--quick", action="store_true", help="run every row on toy data, and record nothing")
    return parser


if __name__ == "__main__":
    main()
