"""Each tool on the same rows of one table."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from benchmarks import public_tables
from benchmarks.isolation import Clock
from benchmarks.rows import tools
from benchmarks.rows.scoring import score_change, score_reason
from benchmarks.rows.tools import Meter, OutOfTime
from benchmarks.store import Row

# In every other round of the classes, one column in so many may not be changed.
FIXED_STEP = 4
WARM_UP_SECONDS = 0.5
TOY = "toy"


@dataclass(frozen=True)
class Tool:
    gives_reasons: bool
    set_up: Callable[..., Any]
    """From rulelens's page, or for a peer from the model and its training rows."""
    module: str | None = None
    """A peer's."""
    seconds: float = float("inf")
    """After which a peer starts on no further row of a table. It is stopped at half on one row."""


TOOLS = {
    "anchor": Tool(True, partial(tools.our_reasons, whole=False)),
    "explain": Tool(True, partial(tools.our_reasons, whole=True)),
    "Anchors": Tool(True, tools.anchors, "anchor", 16),
    "counterfactual": Tool(False, tools.our_changes),
    "DiCE, default": Tool(False, partial(tools.dice, method="random"), "dice_ml", 5),
    "DiCE, fastest": Tool(
        False, partial(tools.dice, method="kdtree", posthoc_sparsity_param=None), "dice_ml", 3
    ),
}


def compare(
    _: Clock, name: str, chosen: Sequence[str], count: int, patience: float
) -> dict[str, list[Row]]:
    """Each tool's figures for each row that it started on."""
    warnings.simplefilter("ignore")
    table = _toy() if name == TOY else public_tables.load(name)
    meter, cases = Meter(table.model), _cases(table, count + 1)
    page, found = cache(lambda: tools.page_of(table.model, table.train)), {}
    for title in chosen:
        tool = TOOLS[title]
        np.random.seed(0)  # noqa: NPY002 The peers draw from it.
        run = tool.set_up(table.model, table.train) if tool.module else tool.set_up(page())
        found[title] = list(_results(tool, run, table, cases, meter, patience * tool.seconds))
    return found


def _toy() -> public_tables.PublicTable:
    import pandas as pd
    from sklearn.linear_model import LogisticRegression

    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 3)).round(2)).add_prefix("x")
    labels = np.where(rows @ [3, 1, 0] > 0, "yes", "no")
    model = LogisticRegression().fit(rows[:400], labels[:400])
    return public_tables.PublicTable(model, rows[:400], rows[400:], labels[:400], labels[400:])


def _cases(table: public_tables.PublicTable, count: int) -> list[tuple[Any, str, list[str]]]:
    """Test rows of each of the model's answers in turn, with the runner-up and what is fixed."""
    chances, fixed = table.model.predict_proba(table.test), list(table.test)[1::FIXED_STEP]
    classes = [np.flatnonzero(chances.argmax(1) == at) for at in range(chances.shape[1])]
    turns = chain(*zip_longest(*sorted(classes, key=len, reverse=True)))
    rivals = table.model.classes_[np.argsort(-chances, axis=1, kind="stable")[:, 1]]
    return [
        (table.test.iloc[[at]], rivals[at], fixed if place // len(classes) % 2 else [])
        for place, at in enumerate([at for at in turns if at is not None][:count])
    ]


def _results(
    tool: Tool, run: Any, table: Any, cases: list[Any], meter: Meter, seconds: float
) -> Iterator[Row]:
    """A row on which it was stopped has no scores. The last case only warms it up."""
    taken = slice(1 if tool.gives_reasons else None)
    with suppress(OutOfTime), meter.running(WARM_UP_SECONDS if tool.module else seconds):
        run(*cases[-1][taken])
    left = seconds
    for case in cases[:-1]:
        if left <= 0:
            return
        start, found = time.process_time(), []
        with suppress(OutOfTime), meter.running(seconds / 2):
            found.append(run(*case[taken]))
        left -= (spent := time.process_time() - start)
        figures = {"seconds": spent, "calls": meter.calls, "rows": meter.rows}
        score = score_reason if tool.gives_reasons else score_change
        figures |= score(*found, *case[taken], table.model, table.test) if found else {}
        yield {name: round(value, 4) for name, value in figures.items()}
