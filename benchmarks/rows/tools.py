"""Each tool, set up once for a table, as a function of one row. Peers are imported on use."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np

import rulelens
from benchmarks.rows.scoring import GOAL, Term

Reasoner = Callable[[Any], list[Term]]
Changer = Callable[[Any, str, Sequence[str]], Any]

# The page plays no part in a reason that holds or a counterfactual, so a small one will do.
PAGE_SIZE = 5


class OutOfTime(BaseException):
    """No tool takes it for a fault of the model, and goes on."""


class Meter:
    """It counts a pipeline's calls and rows. Past a deadline, it stops the caller."""

    def __init__(self, model: Any) -> None:
        self.calls, self.rows, self._deadline = 0, 0, float("inf")
        for name in ("predict", "predict_proba"):
            setattr(model, name, partial(self._call, getattr(model, name)))

    @contextmanager
    def running(self, seconds: float) -> Iterator[None]:
        self.calls, self.rows, self._deadline = 0, 0, time.process_time() + seconds
        try:
            yield
        finally:
            self._deadline = float("inf")

    def _call(self, method: Callable[[Any], Any], rows: Any) -> Any:
        if time.process_time() > self._deadline:
            raise OutOfTime
        self.calls, self.rows = self.calls + 1, self.rows + len(rows)
        return method(rows)


def page_of(model: Any, train: Any) -> rulelens.Explanation:
    return rulelens.extract(model, train, method="points", size=PAGE_SIZE, progress=False)


def our_reasons(page: rulelens.Explanation, whole: bool) -> Reasoner:
    def reason(row: Any) -> list[Term]:
        anchor = page.explain(row).anchor if whole else page.anchor(row)
        assert anchor is not None
        return [Term(part.columns, partial(_within, part)) for part in anchor.parts]

    return reason


def _within(part: Any, rows: Any) -> Any:
    cells = rows[list(part.columns)]
    if len(part.columns) > 1:
        allowed = [name for name in cells if name.endswith(part.categories)]
        unlisted = len(allowed) < len(part.categories)
        return cells[allowed].any(axis=1) | (~cells.any(axis=1) & unlisted)
    if part.categories:
        return cells.iloc[:, 0].astype(str).isin(part.categories)
    if cells.dtypes.iloc[0] == "category":  # One too rare to be named. The explained row is first.
        return cells.iloc[:, 0] == cells.iloc[0, 0]
    return cells.iloc[:, 0].astype(float).between(part.low, part.high)


def our_changes(page: rulelens.Explanation) -> Changer:
    def change(row: Any, wanted: str, fixed: Sequence[str]) -> Any:
        found = page.counterfactual(row, to=wanted, fixed=fixed, ways=1)
        return found and found.sample

    return change


def anchors(model: Any, train: Any) -> Reasoner:
    import pandas as pd
    from anchor.anchor_tabular import AnchorTabularExplainer

    names, types = list(train), dict(enumerate(train.dtypes))
    listed = {at: list(map(str, own.categories)) for at, own in types.items() if own == "category"}

    def encoded(rows: Any) -> np.ndarray:
        columns = (rows[n].cat.codes if at in listed else rows[n] for at, n in enumerate(names))
        return np.column_stack(list(columns)).astype(float)

    def predict(matrix: np.ndarray) -> np.ndarray:
        columns = {
            name: pd.Categorical.from_codes(own.astype(int), dtype=types[at])
            if at in listed
            else own
            for at, (name, own) in enumerate(zip(names, matrix.T, strict=True))
        }
        return np.searchsorted(model.classes_, model.predict(pd.DataFrame(columns)))

    explainer = AnchorTabularExplainer(list(model.classes_), names, encoded(train), listed)

    def admits(at: int, bins: np.ndarray, rows: Any) -> np.ndarray:
        return np.isin(explainer.disc.discretize(encoded(rows))[:, at], bins)

    def reason(row: Any) -> list[Term]:
        from anchor.anchor_base import AnchorBaseBeam

        # What `explain_instance` does with its defaults, short of rounding the bounds into text.
        sample, predicates = explainer.get_sample_fn(encoded(row)[0], predict)
        found = AnchorBaseBeam.anchor_beam(
            sample, delta=0.1, epsilon=0.15, batch_size=100, desired_confidence=GOAL
        )
        allowed: dict[int, np.ndarray] = {}
        for at, test, edge in map(predicates.get, found["feature"]):
            bins = allowed.get(at, np.arange(len(explainer.categorical_names[at])))
            allowed[at] = bins[{"eq": bins == edge, "leq": bins <= edge, "geq": bins > edge}[test]]
        return [Term([names[at]], partial(admits, at, bins)) for at, bins in allowed.items()]

    return reason


def dice(model: Any, train: Any, method: str, **options: Any) -> Changer:
    import dice_ml
    from raiutils.exceptions import UserConfigValidationException

    numbers = list(train.select_dtypes("number"))
    plain = {name: float if name in numbers else object for name in train}
    plain |= dict.fromkeys(train.select_dtypes("integer"), int)
    answers = np.searchsorted(model.classes_, model.predict(train))
    data = dice_ml.Data(
        dataframe=train.astype(plain).assign(_answer=answers),
        continuous_features=numbers,
        outcome_name="_answer",
    )
    explainer = dice_ml.Dice(data, dice_ml.Model(_Numbered(model), backend="sklearn"), method)

    def change(row: Any, wanted: str, fixed: Sequence[str]) -> Any:
        with suppress(UserConfigValidationException):  # Its way to say that it found none.
            (found,) = explainer.generate_counterfactuals(
                row.astype(plain), 1, int(np.searchsorted(model.classes_, wanted)),
                features_to_vary=[name for name in row if name not in fixed], **options,
            ).cf_examples_list  # fmt: skip
            for ways in (found.final_cfs_df_sparse, found.final_cfs_df):
                if ways is not None and len(ways):
                    return ways[list(row)][:1].astype(dict.fromkeys(numbers, float))
        return None

    return change


class _Numbered:
    """DiCE wants classes as numbers."""

    def __init__(self, model: Any) -> None:
        self.model, self.predict_proba = model, model.predict_proba

    def predict(self, rows: Any) -> np.ndarray:
        return np.searchsorted(self.model.classes_, self.model.predict(rows))
