"""An additive stand-in for the model, fitted to the answers that it gave the known rows.

It costs no call, and only suggests what to ask. Nothing that it says is shown.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rulelens.reasons.fields import Field, spaced

MOST_ROWS, MOST_TERMS, MOST_KNOTS = 4096, 640, 9
ROWS_A_TERM, RIDGE = 4, 1.0
# How far behind the winner a class may count. A forest's zeros would otherwise outweigh all else,
# but a linear model is best followed all the way.
FLOORS = (-4.0, -50.0)
MOST_RIVALS = 3


@dataclass(frozen=True, eq=False)
class _Curve:
    """Straight lines between the knots, or a level for each category. The last term is for gaps."""

    knots: np.ndarray
    numeric: bool

    @staticmethod
    def of(field: Field, count: int) -> "_Curve":
        knots = np.unique(spaced(field.present, count)) if field.numeric else field.ladder
        return _Curve(knots, field.numeric and len(knots) > 1)

    def terms(self, values: np.ndarray) -> np.ndarray:
        found = np.zeros((len(values), len(self.knots) + 1), np.float32)
        if self.numeric:
            places = np.interp(values, self.knots, np.arange(len(self.knots)))
            found[:, :-1] = np.fmax(1 - abs(places[:, None] - np.arange(len(self.knots))), 0)
        else:
            found[:, :-1] = values[:, None] == self.knots
        found[:, -1] = ~found.any(1)
        return found


@dataclass(frozen=True, eq=False)
class Guide:
    curves: list[_Curve]
    weights: list[np.ndarray]
    """For each field, what each of its terms adds to each class."""
    start: np.ndarray
    error: float
    """By how much it usually misses a class's score."""

    @staticmethod
    def of(fields: Sequence[Field], scores: np.ndarray) -> "Guide | None":
        """None for a table that is too wide for its rows."""
        rows = spaced(np.arange(len(scores)), MOST_ROWS)
        room = min(MOST_TERMS, len(rows) // ROWS_A_TERM)
        listed = sum(len(own.ladder) for own in fields if not own.numeric)
        count = min((room - listed) // max(sum(own.numeric for own in fields), 1), MOST_KNOTS)
        if count < 2:
            return None
        curves = [_Curve.of(own, count) for own in fields]
        parts = [curve.terms(own.cells[rows]) for curve, own in zip(curves, fields, strict=True)]
        design, behind = np.hstack(parts), scores[rows] - scores[rows].max(1, keepdims=True)
        gram = (design.T @ design) + RIDGE * np.eye(design.shape[1])
        fits = []
        for floor in FLOORS:
            wanted = np.maximum(behind, floor)
            wanted = wanted - wanted.mean(1, keepdims=True)
            start = wanted.mean(0)
            weights = np.linalg.solve(gram, design.T @ (wanted - start))
            fitted = design @ weights + start
            wrong = (fitted.argmax(1) != behind.argmax(1)).sum()
            fits.append((wrong, weights, start, float((fitted - wanted).std())))
        _, weights, start, error = min(fits, key=lambda own: own[0])
        ends = np.cumsum([part.shape[1] for part in parts])[:-1]
        return Guide(curves, np.split(weights, ends), start, error)

    def effect(self, place: int, values: np.ndarray) -> np.ndarray:
        """What each value of one field adds to each class."""
        return self.curves[place].terms(values) @ self.weights[place]

    def effects(self, rows: np.ndarray) -> np.ndarray:
        """The same by field, row and class."""
        return np.array([self.effect(at, values) for at, values in enumerate(rows.T)])

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return self.start + self.effects(rows).sum(0)

    def margins(self, own: np.ndarray, label: int, donors: np.ndarray) -> tuple[np.ndarray, ...]:
        """The label's lead over its rivals in each donor, and what each own value adds to that."""
        effects = self.effects(np.vstack([own, donors]))
        scores = self.start + effects.sum(0)
        threats = np.delete(np.arange(scores.shape[1]), label)
        rivals = threats[np.argsort(-(scores[0] + scores.mean(0))[threats])[:MOST_RIVALS]]
        leads = effects[..., [label]] - effects[..., rivals]
        margins = scores[:, [label]] - scores[:, rivals]
        # The model does give this row the label, whatever the guide makes of it.
        lift = np.maximum(self.error - margins[0], 0)
        return (margins[1:] + lift).T, (leads[:, :1] - leads[:, 1:]).transpose(0, 2, 1)
