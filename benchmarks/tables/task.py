"""What every tool is given, what it hands back, and how that is counted and scored."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.public_tables import PublicTable
from benchmarks.store import Row

NAMES_IN_A_CONDITION = 3


@dataclass(frozen=True)
class Fit:
    limit: int | None
    size: int
    seconds: float
    answers: np.ndarray
    """For the test rows, as places among the model's classes."""


@dataclass(frozen=True)
class Task:
    """A table, also in the numbers that its classifier reads, which is how the peers get it."""

    table: PublicTable
    limits: tuple[int, ...]
    train: np.ndarray
    test: np.ndarray
    classes: np.ndarray
    """The model's answers for the training rows."""
    sources: np.ndarray
    """For each column of numbers, the column of categories that it encodes, or -1."""

    @staticmethod
    def of(table: PublicTable, limits: Iterable[int]) -> "Task":
        encoder = table.model[0]
        train, test = (
            np.asarray(encoder.transform(rows), float) for rows in (table.train, table.test)
        )
        sources = np.full(train.shape[1], -1)
        if hasattr(ones := encoder.transformers_[0][1], "categories_"):
            widths = [1 if len(names) == 2 else len(names) for names in ones.categories_]
            sources[: sum(widths)] = np.repeat(np.arange(len(widths)), widths)
        return Task(table, tuple(limits), train, test, answers_of(table, table.train), sources)

    def rule_size(self, tests: Iterable[tuple[int, bool]]) -> int:
        """Of a rule, given as the column and the side of each test.

        Only the tightest bound on a side counts, and the categories of one column are a set.
        """
        sources = Counter(self.sources[column] for column, _ in set(tests))
        numbers = sources.pop(-1, 0)
        return numbers + sum(math.ceil(count / NAMES_IN_A_CONDITION) for count in sources.values())

    def scored(self, fit: Fit) -> Row:
        if fit.limit is not None and fit.size > fit.limit:
            raise ValueError(f"a size of {fit.size} is past the limit of {fit.limit}")
        fidelity = float(np.mean(fit.answers == answers_of(self.table, self.table.test)))
        figures = {"size": int(fit.size), "seconds": fit.seconds, "fidelity": fidelity}
        return {"status": "done", "limit": fit.limit} | figures


def answers_of(table: PublicTable, rows: Any) -> np.ndarray:
    return np.searchsorted(table.model.classes_, table.model.predict(rows))
