"""The rule search alone, as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from rulelens.data.samples import streamed
from rulelens.options import Method, Options
from rulelens.rules.feature import Feature
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import Observed, with_stats
from rulelens.runtime.deadline import Deadline
from rulelens.runtime.workers import Workers
from rulelens.search.bins import compact_binner
from rulelens.search.methods import find_rules
from rulelens.search.problem import Found, Problem
from rulelens.search.streamed import Streamed, Stretch, kept_rows, with_rare_rows

FLOATS = [np.float64, np.float32]
VALUES_AT_ONCE = 2**21


class RuleClassifier(ClassifierMixin, BaseEstimator):
    """Learns IF-THEN rules from a matrix and its classes. The options are those of `extract`.

    There is no network to ask, so any column that tells the classes apart may be tested, and the
    figures on `rules_` are training figures.

    >>> x = np.arange(100.0)[:, None]
    >>> print(RuleClassifier().fit(x, np.where(x[:, 0] < 30, "young", "old")).rules_)
    IF feature 0 >= 30 THEN old
    IF feature 0 < 30 THEN young
    """

    def __init__(
        self,
        method: Method = "compact",
        *,
        size: int | None = None,
        max_rules: int | None = None,
        max_conditions: int | None = None,
        stairs: int | None = None,
        thorough: bool = False,
        max_seconds: float | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.method = method
        self.size = size
        self.max_rules = max_rules
        self.max_conditions = max_conditions
        self.stairs = stairs
        self.thorough = thorough
        self.max_seconds = max_seconds
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Find rules that give the classes `y` for the rows of `X`. They are then in `rules_`."""
        seed = int(check_random_state(self.random_state).randint(2**31))
        options = Options(
            self.method, self.max_rules, self.max_conditions, self.stairs, self.thorough, seed,
            self.max_seconds, self.size,
        )  # fmt: skip
        deadline = Deadline.after(options.max_seconds)
        features, y = validate_data(self, X, y, dtype=FLOATS, order="C")
        check_classification_targets(y)
        self.classes_, classes = np.unique(y, return_inverse=True)
        found = _search(features, classes, options, Workers(self.n_jobs), deadline)
        named = dict(enumerate(map(Feature, getattr(self, "feature_names_in_", ()))))
        names = tuple(map(str, self.classes_))
        rules = RuleSet(tuple(found.rules), names, features.shape[1], named, found.model)
        self.rules_ = with_stats(rules, Observed(streamed(features), classes))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The class that the rules give each row, as one of the labels that `fit` was given."""
        check_is_fitted(self)
        return self.classes_[self.rules_.predict(validate_data(self, X, dtype=FLOATS, reset=False))]


def _search(
    features: np.ndarray,
    classes: np.ndarray,
    options: Options,
    workers: Workers,
    deadline: Deadline,
) -> Found:
    """A large matrix is read once, for its codes."""
    count, width = features.shape
    kept = kept_rows(count, width, options)
    if kept is None:
        return find_rules(Problem(features, classes), options, workers, deadline)
    matrix, kept = streamed(features), with_rare_rows(kept, classes)
    problem = Problem(matrix[kept], classes[kept])
    binner = compact_binner(problem.features, problem.usable, problem.classes, workers)
    parts = np.array_split(np.arange(len(classes)), -(-features.size // VALUES_AT_ONCE))
    stretches = (Stretch.of(rows, matrix[rows], classes[rows], binner) for rows in parts)
    everything = Streamed.of(binner, len(classes), stretches)
    return find_rules(problem, options, workers, deadline, everything)
