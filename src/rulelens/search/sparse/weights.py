"""A weighted sum of rare features: fitting it, making it shorter, and making its weights whole."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import Bounds, minimize

from rulelens.rules.rule import MOST_POINTS
from rulelens.runtime.deadline import in_time

# A weight may grow to so many times the measured effect. Any more would be borrowed from others.
MOST_GROWTH = 2.0
# The pull of each weight toward its measured effect, in rows.
PULL = 1.0
STEPS = 20
# A round drops no more than this share, lest a phrase go together with the word that it repeats.
DROPPED = 0.35
# The weights that may get the most points, as quantiles. A few outliers would flatten the rest.
TOPS = (1, 0.998, 0.99, 0.97, 0.9)


@dataclass(frozen=True)
class Rows:
    """With two classes there is one column of targets and of totals: that of the second."""

    features: Any
    targets: np.ndarray
    masses: np.ndarray

    def only(self, rows: np.ndarray) -> "Rows":
        return Rows(self.features[rows], self.targets[rows], self.masses[rows])

    def loss(self, totals: np.ndarray) -> tuple[float, np.ndarray]:
        """The cross-entropy, and the chances that the totals give."""
        alone = totals.shape[1] == 1
        top = totals.max(1, keepdims=True, initial=0 if alone else -np.inf)
        powers = np.exp(totals - top)
        sums = powers.sum(1, keepdims=True) + (np.exp(-top) if alone else 0)
        each = (np.log(sums) + top)[:, 0] - (self.targets * totals).sum(1)
        return float(each.astype(np.float64) @ self.masses), powers / sums


@dataclass(frozen=True)
class Weights:
    """Each of the `values` is for one of the `features` and one of the `labels`."""

    features: np.ndarray
    labels: np.ndarray
    values: np.ndarray
    measured: np.ndarray
    """The effects on the model, on the scale of the values."""
    start: np.ndarray

    @staticmethod
    def of(effects: np.ndarray, rows: Rows) -> "Weights":
        """The effects, on the one scale that fits best."""
        features, labels = np.nonzero(effects)
        sums = rows.features @ effects
        middle, spread = sums.mean(0), max(float(sums.std(0).max()), 1e-30)
        (scale,), start = _calibrated(rows, (sums - middle) / spread)
        values = effects[features, labels] * scale / spread
        return Weights(features, labels, values, values, start - middle * scale / spread)

    def __len__(self) -> int:
        return len(self.values)

    def totals(self, features: Any) -> np.ndarray:
        table = np.zeros((features.shape[1], len(self.start)), np.float32)
        table[self.features, self.labels] = self.values
        return features @ table + self.start.astype(np.float32)

    def classes(self, features: Any) -> np.ndarray:
        totals = self.totals(features)
        return totals.argmax(1) if totals.shape[1] > 1 else (totals[:, 0] > 0).astype(int)

    def only(self, chosen: np.ndarray) -> "Weights":
        parts = self.features, self.labels, self.values, self.measured
        return Weights(*(part[chosen] for part in parts), start=self.start)  # type: ignore[misc]

    def fitted(self, rows: Rows, most: float = np.inf) -> "Weights":
        """Each weight keeps the sign of its effect, and stays within `most`."""
        used, places = np.unique(self.features, return_inverse=True)
        narrow, count = rows.features[:, used], len(self)
        # In these units the loss is about as steep in every direction.
        units = np.r_[(narrow.T @ rows.masses)[places], [rows.masses.sum()] * len(self.start)]
        units = (units / 8 + PULL) ** -0.5

        def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            values, start = np.split(scaled * units, [count])
            own = replace(self, features=places, values=values, start=start)
            total, chances = rows.loss(own.totals(narrow))
            errors, off = (chances - rows.targets) * rows.masses[:, None], values - self.measured
            slopes = np.r_[(narrow.T @ errors)[places, self.labels] + PULL * off, errors.sum(0)]
            return total + PULL * (off @ off) / 2, slopes * units

        far, free = (
            (MOST_GROWTH * self.measured).clip(-most, most),
            np.full(len(self.start), np.inf),
        )
        bounds = Bounds(np.r_[far.clip(max=0), -free] / units, np.r_[far.clip(0), free] / units)
        first = np.r_[self.values.clip(-most, most), self.start] / units
        best = minimize(
            loss, first, method="L-BFGS-B", jac=True, bounds=bounds, options={"maxiter": STEPS}
        )
        values, start = np.split(best.x * units, [count])
        return replace(self, values=values, start=start)

    def worth(self, rows: Rows) -> np.ndarray:
        """About how much the loss would grow without each weight."""
        chances = rows.loss(self.totals(rows.features))[1]
        # A weight that decides its rows leaves them no curvature, which would hide its worth.
        curvature = (chances * (1 - chances) + 0.02) * rows.masses[:, None]
        own = (rows.features.T @ curvature)[self.features, self.labels]
        return self.values**2 * own * (1 - own / curvature.sum(0)[self.labels])

    def shrunk(self, size: int, rows: Rows, refitting: bool = True) -> "Weights":
        own = self
        while len(own) > size:
            count = max(size, int((1 - DROPPED) * len(own))) if refitting else size
            own = own.only(np.sort(np.argsort(-own.worth(rows), kind="stable")[:count]))
            own = own.fitted(rows)
        return own

    def whole(self, rows: Rows) -> "Weights":
        """In points, on the scale that loses least. Those of no points are left out."""
        sizes = abs(self.values[self.values != 0])
        if not len(sizes):
            return replace(self.only(self.values != 0), start=np.sign(self.start).clip(0))
        choices = []
        for top in in_time(np.unique(np.quantile(sizes, TOPS))[::-1]):
            step = top / MOST_POINTS
            points = (self.fitted(rows, top).values / step).round()
            own = replace(self, values=points, start=0 * self.start).only(points != 0)
            sums = own.totals(rows.features) * np.float32(step)
            (scale,), start = _calibrated(rows, sums)
            loss = rows.loss(scale * sums + start)[0]
            start = start / max(scale * step, 1e-9)
            # A single sum gives the second class from 1 up.
            start = np.ceil(start) if len(start) == 1 else (start - np.median(start)).round()
            choices.append((loss, replace(own, start=start.clip(-(10**6), 10**6))))
        return min(reversed(choices), key=lambda choice: choice[0])[1]


def calibrated_chances(rows: Rows, sums: np.ndarray) -> np.ndarray:
    """On the scale, and from the start, that suit these rows."""
    (scale,), start = _calibrated(rows, sums)
    return rows.loss(scale * sums + start)[1]


def _calibrated(rows: Rows, sums: np.ndarray) -> list[np.ndarray]:
    """The factor on the sums, and the start of each class, that give the least loss."""
    mass = rows.masses.sum()

    def loss(own: np.ndarray) -> tuple[float, np.ndarray]:
        total, chances = rows.loss((own[0] * sums + own[1:]).astype(np.float32))
        errors = (chances - rows.targets) * rows.masses[:, None]
        return total / mass, np.r_[(errors * sums).sum(), errors.sum(0)] / mass

    first = np.r_[1.0, np.zeros(sums.shape[1])]
    bounds = [(1e-3, 1e3)] + [(None, None)] * sums.shape[1]
    best = minimize(loss, first, method="L-BFGS-B", jac=True, bounds=bounds, tol=1e-6)
    return np.split(best.x, [1])
