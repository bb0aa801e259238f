"""Running the trials that have no result yet."""

import re
import sys
import time
from dataclasses import dataclass

from experiments import checks, image_paper, text_paper
from experiments.lab import Lab
from experiments.rows import Row, Table

TABLES = {table.key: table for table in (*text_paper.TABLES, *image_paper.TABLES, checks.TABLE)}


@dataclass(frozen=True)
class Choice:
    """Which rows to run, and how often."""

    rows: str = ""
    """A regular expression that is looked for in each row's name and method."""
    trials: int | None = None
    again: bool = False


def run(keys: list[str], lab: Lab, choice: Choice) -> None:
    needed = {need for key in keys for need in TABLES[key].needs}
    for key, table in TABLES.items():
        if key in keys:
            _run_table(table, lab, choice)
        elif key in needed:
            _run_table(table, lab, Choice(trials=choice.trials))


def _run_table(table: Table, lab: Lab, choice: Choice) -> None:
    rows = [row for row in table.rows if re.search(choice.rows, row.key)]
    counts = {row.key: _count(table, row, lab, choice) for row in rows}
    # A table that is worked out from others follows them as they gain folds.
    for row in rows if choice.again or table.needs else ():
        lab.results.forget(table.key, row.key)
    # Trial by trial, so that after an interruption the rows have about as many each.
    for trial in range(max(counts.values(), default=0)):
        for row in rows:
            if len(lab.results.of(table.key, row.key)) == trial < counts[row.key]:
                _run_trial(table, row, trial, lab)


def _count(table: Table, row: Row, lab: Lab, choice: Choice) -> int:
    """A row that is run again keeps its number of trials, and so needs no new networks."""
    recorded = len(lab.results.of(table.key, row.key)) if choice.again else 0
    return min(choice.trials or recorded or row.trials, row.trials)


def _run_trial(table: Table, row: Row, trial: int, lab: Lab) -> None:
    start = time.process_time()
    lab.results.add(table.key, row.key, row.measure(lab, trial))
    spent = time.process_time() - start
    place = f"{table.key}: {row.key}: trial {trial + 1} of {row.trials}"
    print(f"{place}, {spent:.0f} s of CPU", file=sys.stderr, flush=True)
