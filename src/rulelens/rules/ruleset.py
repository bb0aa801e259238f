"""A set of unordered rules, which predicts without the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, overload

import numpy as np
from numpy.typing import ArrayLike

from rulelens.errors import DataError
from rulelens.rules.exports import dimlpfidex, python, sql
from rulelens.rules.exports.table import comma_separated, frame, markdown
from rulelens.rules.failures import failures
from rulelens.rules.feature import Feature
from rulelens.rules.model import Decisions, Otherwise, Points, RuleModel, Vote
from rulelens.rules.rule import Rule
from rulelens.rules.scorecard import page_text
from rulelens.rules.wording import class_text, rule_text
from rulelens.runtime.viewable import Viewable

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class RuleSet(Sequence[Rule], Viewable):
    """A sequence of rules on a matrix of `n_features` columns. The `model` combines them."""

    rules: tuple[Rule, ...]
    class_names: tuple[str, ...]
    n_features: int
    features: Mapping[int, Feature] = field(default_factory=dict)
    model: RuleModel = field(default_factory=Vote)

    def __post_init__(self) -> None:
        for index, rule in enumerate(self.rules):
            if not 0 <= rule.label < len(self.class_names):
                raise ValueError(f"rule {index} gives a class that does not exist")
            for condition in rule.conditions:
                known = range(len(self.feature(condition.feature).categories))
                if condition.feature >= self.n_features:
                    raise ValueError(f"rule {index} tests a feature that does not exist")
                if any(category not in known for category in condition.categories):
                    raise ValueError(f"rule {index} tests a category that does not exist")
        if not self.model.fits([rule for rule in self if not rule.local], len(self.class_names)):
            raise ValueError(f"the rules do not fit {self.model}")
        named = tuple(rule.named(self.features, self.class_names) for rule in self.rules)
        object.__setattr__(self, "rules", named)

    @overload
    def __getitem__(self, index: int) -> Rule: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Rule]: ...
    def __getitem__(self, index: int | slice) -> Rule | Sequence[Rule]:
        return self.rules[index]

    def __len__(self) -> int:
        return len(self.rules)

    def __repr__(self) -> str:
        return f"<RuleSet of {len(self)} rules for {len(self.class_names)} classes>"

    def __str__(self) -> str:
        if self.start is not None:
            return page_text(self)
        lines = list(map(self.describe, self))
        if self.otherwise is not None:
            outcome = class_text(self.class_names[self.otherwise])
            lines.append(f"{'ELSE' if lines else 'ALWAYS'} {outcome}")
        return "\n".join(lines)

    @property
    def size(self) -> int:
        """The conditions in all. A set of categories counts one for every three names."""
        return sum(rule.size for rule in self)

    @property
    def start(self) -> tuple[int, ...] | None:
        """For points: each class's total before any rule fires."""
        return self.model.start if isinstance(self.model, Points) else None

    @property
    def otherwise(self) -> int | None:
        """The class of the ELSE, if there is one."""
        return self.model.label if isinstance(self.model, Otherwise) else None

    @property
    def tested(self) -> list[int]:
        """The features that some rule tests, in order."""
        return sorted({condition.feature for rule in self for condition in rule.conditions})

    def feature(self, index: int) -> Feature:
        """What is known of one column of the feature matrix, such as its name."""
        return self.features.get(index) or Feature(f"feature {index}")

    def describe(self, rule: Rule) -> str:
        """The rule in words, with exactly the thresholds that it evaluates."""
        return rule_text(rule, self.feature, self.class_names)

    def predict(self, features: ArrayLike) -> np.ndarray:
        """The class index of each row of the feature matrix."""
        return self.model.predict(self.rules, self._checked(features))

    def decide(self, features: ArrayLike) -> Decisions:
        """The class of each row, and how it came about."""
        matrix = self._checked(features)
        fired = np.zeros((len(matrix), len(self.class_names)), bool)
        classes = self.model.predict(self.rules, matrix, fired)
        return Decisions(classes, fired, np.take(self.model.cases, fired.sum(1), mode="clip"))

    def fires(self, features: ArrayLike) -> np.ndarray:
        """A boolean matrix with a row for each sample and a column for each rule."""
        matrix = self._checked(features)
        fired = np.zeros((len(self), len(matrix)), bool)
        for rows, failed in failures(self.rules, matrix):
            fired[:, rows] = failed == 0
        return fired.T

    def to_sql(
        self, table: str = "samples", *, schema: str | None = None, keep: Sequence[str] = (),
        text_column: str | None = None,
    ) -> str:  # fmt: skip
        """One SELECT that gives each row of the table its `prediction` and its `case`.

        `keep` names columns of the table to repeat in the result, such as its key. Rules on bare
        texts read those from `text_column`, which is "text" by default.
        """
        kept = [keep] if isinstance(keep, str) else list(keep)
        return sql.select(self, table, schema, kept, text_column)

    def to_python(self) -> str:
        """The text of a Python file that imports nothing, with `predict(row)` and `decide(row)`."""
        return python.source(self)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each rule, with its class, its words and its figures."""
        return frame(self)

    def to_csv(self) -> str:
        """The table of `to_frame`, as the text of a CSV file."""
        return comma_separated(self)

    def to_markdown(self) -> str:
        """The table of `to_frame`, in Markdown."""
        return markdown(self)

    def to_dimlpfidex(self, features: ArrayLike | None = None) -> str:
        """The text of a dimlpfidex rule file. The training `features` fill in `coveredSamples`."""
        return dimlpfidex.global_rules(self, features)

    def _checked(self, features: ArrayLike) -> np.ndarray:
        matrix = np.asarray(features)
        if matrix.ndim != 2 or matrix.shape[1] != self.n_features:
            raise DataError(
                f"The rules test a matrix of {self.n_features} columns, but this array has shape "
                f"{matrix.shape}. Pass explanation.features(x)."
            )
        if matrix.dtype.kind not in "biuf":
            raise DataError(f"The features must be numbers, not {matrix.dtype}.")
        return matrix.astype(np.float32) if matrix.dtype == np.float16 else matrix
