"""Regressions and risk scores: the output is cut into ordered bands, which stand for classes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count, pairwise
from numbers import Integral
from typing import Any, Literal

import numpy as np

from rulelens.errors import DataError, OptionError
from rulelens.models.targets import Target
from rulelens.options import whole
from rulelens.rules.scores import Quantities
from rulelens.rules.wording import number
from rulelens.runtime.privacy import is_shared
from rulelens.runtime.viewable import Viewable

# Every band needs its own lines, so more than this is no page.
MOST_BANDS = 20
# To be a round number, an edge may move by this share of a band's samples.
EDGE_SLACK = 0.1
# Only some samples are looked at, so a rare band may lie past their outputs, by so many ranges.
FAR = 3

Wish = int | Sequence[float]
"""The number of bands, or the edges between them."""


@dataclass(frozen=True)
class Bands(Target, Viewable):
    """The bands of a regression or a score. A value on an edge belongs to the band above it.

    Attributes:
        class_names: Of the bands, from the lowest up.
        edges: Between the bands, in the output's own units.
        typical: What each band stands for: the median of the model's outputs in it, rounded.
    """

    edges: tuple[float, ...] = (0.0,)
    typical: tuple[float, ...] = (0.0, 0.0)
    unit: float = 1.0
    """About the spread of the output. It keeps the scores near 1, whatever is measured."""
    squash: Literal["", "sigmoid", "softmax"] = ""
    """The model's last step, which a backend leaves out."""
    chance: bool = False
    """Whether the output is known to be a probability."""

    def __post_init__(self) -> None:
        super().__post_init__()
        rising = self.edges and all(low < high for low, high in pairwise(self.edges))
        if not rising or len(self.typical) != len(self.edges) + 1 or not self.unit > 0:
            raise ValueError("the bands are not in order")

    def measured(self, values: np.ndarray) -> np.ndarray:
        """From the whole output, as a backend gives it, to the quantity."""
        from scipy.special import expit, softmax

        if self.squash:
            values = expit(values) if self.squash == "sigmoid" else softmax(values, axis=1)
        return values[:, self.column].astype(np.result_type(values, np.float32))

    def read(self, values: np.ndarray) -> np.ndarray:
        """The scores of ordinal regression: each band leads the last by the way past its edge."""
        own = self.measured(values)
        # In the output's own type, as its user would compare them: float32(0.7) is below 0.7.
        past = own[:, None].astype(np.float64) - np.array(self.edges, own.dtype)
        scores = np.pad(past / self.unit, ((0, 0), (1, 0))).cumsum(1)
        scores[np.arange(len(past)), (past >= 0).sum(1)] = np.nextafter(scores.max(1), np.inf)
        return np.where(np.isfinite(past[:, :1]), scores, np.nan)

    def quantities(self, scores: np.ndarray) -> Quantities:
        """The model's outputs again."""
        return Quantities((scores[:, 1] - scores[:, 0]) * self.unit + self.edges[0], self.typical)

    def fitted(self, values: np.ndarray, wish: Wish, names: Sequence[str]) -> "Bands":
        """With edges and typical values for outputs like these."""
        values = np.sort(values[np.isfinite(values)])
        if not len(values) or values[0] == values[-1]:
            raise DataError(
                "The model gives the same output for all the samples, or no number, so there is "
                "nothing to cut into bands. Is the preprocessing right?"
            )
        edges = _even_edges(values, int(wish)) if isinstance(wish, Integral) else checked(wish)
        parts = np.split(values, values.searchsorted(edges))
        unit = float(f"{np.ptp(np.quantile(values, (0.25, 0.75))) or values.std():.2g}")
        reach = np.ptp(values)
        if edges[0] > values[-1] + FAR * reach or edges[-1] < values[0] - FAR * reach:
            raise OptionError(
                f"The model's output runs from {values[0]:.4g} to {values[-1]:.4g}, far from every "
                "edge of the bands. Give edges in those units, or just the number of bands."
            )
        digits, ends = 2 - math.floor(math.log10(unit)), (edges[0], *edges, edges[-1])
        typical = tuple(
            round(float(np.median(part if is_shared(len(part)) else span)), digits)
            for part, span in zip(parts, pairwise(ends), strict=True)
        )
        names = tuple(names) or _ranges(edges)
        return replace(self, class_names=names, edges=edges, typical=typical, unit=unit)

    def truth(self, labels: Any) -> Any:
        """True values fall into bands. Outcomes such as yes and no are no values of a risk."""
        values = super().truth(labels)
        if values.shape[1:] == (1,):
            values = values[:, 0]
        if values.dtype.kind not in "biuf":
            named = set(map(str, values.ravel())) <= set(self.class_names)
            return values if named or not self.chance else None
        if np.isin(values, (0, 1)).all() or (self.chance and not (values % 1).any()):
            return None
        edges = np.array(self.edges, values.dtype if values.dtype.kind == "f" else float)
        return np.where(np.isfinite(values), edges.searchsorted(values, "right"), np.nan)

    def reading(self, threshold: float | None, read_as: str) -> str:
        noun = "probability" if self.chance else "output"
        subject = f"{noun} {'of' if self.chance else 'for'} {self.name}" if self.name else noun
        parts = (
            f"{name}{'' if name == span else f' is {span}'} (typically {_text(value)})"
            for name, span, value in zip(
                self.class_names, _ranges(self.edges), self.typical, strict=True
            )
        )
        return f"The model's {subject} is cut into bands: {'; '.join(parts)}."


def count_of(wish: Wish) -> int:
    """How many bands the option asks for."""
    if isinstance(wish, Integral):
        return whole("bands", wish, 2, MOST_BANDS)
    return len(checked(wish)) + 1


def checked(wish: Any) -> tuple[float, ...]:
    try:
        edges = () if isinstance(wish, str) else tuple(map(float, wish))
    except (TypeError, ValueError):
        edges = ()
    rising = np.isfinite(edges).all() and (np.diff(edges) > 0).all()
    if not rising or not 0 < len(edges) < MOST_BANDS:
        raise OptionError(
            f"bands must be their number, from 2 to {MOST_BANDS}, or a list of the rising edges "
            f"between them, such as [10, 20] for three bands; not {wish!r:.80}."
        )
    return edges


def _even_edges(values: np.ndarray, bands: int) -> tuple[float, ...]:
    """Round edges with about as many values between each two. Equal values stay together."""
    edges: list[float] = []
    rest = values
    for left in range(bands, 1, -1):
        if rest[0] == rest[-1]:
            raise OptionError(
                f"The model's output takes too few different values for {bands} bands. Ask for "
                "fewer, or give their edges."
            )
        # Each later band must be left a value of its own.
        levels = np.unique(rest)
        first, last = rest.searchsorted(levels[[1, max(1, len(levels) - left + 1)]])
        places = len(rest) / left * np.array([1 - EDGE_SLACK, 1 + EDGE_SLACK])
        low, high = rest[places.astype(int).clip(first, last)]
        edges.append(_roundest(rest[rest.searchsorted(low) - 1], high))
        rest = rest[rest >= edges[-1]]
    return tuple(edges)


def _roundest(low: float, high: float) -> float:
    """The number above `low`, and up to `high`, with the fewest digits.

    >>> _roundest(143.2, 161.9), _roundest(0.27, 0.3), _roundest(-4.0, 3.0)
    (150.0, 0.3, 0.0)
    """
    for digits in count(-1 - math.floor(math.log10(max(abs(low), abs(high))))):
        if low < (found := round(float(low / 2 + high / 2), digits) + 0.0) <= high:
            return found
        if low < (found := round(float(high), digits) + 0.0) <= high:
            break
    return found


def _ranges(edges: Sequence[float]) -> tuple[str, ...]:
    texts = list(map(_text, edges))
    inner = (f"{low} to {high}" for low, high in pairwise(texts))
    return (f"below {texts[0]}", *inner, f"{texts[-1]} or more")


def _text(value: float) -> str:
    # A year has no comma.
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e16 and not value % 1 else number(value)
