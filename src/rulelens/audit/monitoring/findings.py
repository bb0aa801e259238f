"""What a check finds, and the limits that decide whether it passes."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

from rulelens.audit.plain import Figures, plain
from rulelens.errors import OptionError
from rulelens.rules.rate import Rate
from rulelens.rules.wording import percent, plural
from rulelens.runtime.viewable import Viewable

# By custom, a population stability index under this means no change.
NOTABLE = 0.1


@dataclass(frozen=True)
class Limits(Figures):
    min_fidelity: float | None = None
    min_accuracy: float | None = None
    max_shift: float | None = None
    max_unknown: float | None = None
    anyway: bool = False

    def __post_init__(self) -> None:
        for name in ("min_fidelity", "min_accuracy", "max_shift", "max_unknown"):
            value, most = getattr(self, name), 100 if name == "max_shift" else 1
            if value is not None and not (isinstance(value, Real) and 0 <= float(value) <= most):
                raise OptionError(f"{name} must be a number from 0 to {most}, not {value!r}.")


@dataclass(frozen=True)
class Shift(Figures):
    """How the samples are spread over a column's bins, a rule's two sides, or the classes."""

    kind: Literal["column", "rule", "answers"]
    name: str
    psi: float
    """The population stability index."""
    sure: bool
    """Whether it is more than chance gives in so many samples."""
    text: str
    """The part that has moved most."""
    before: float
    now: Rate


@dataclass(frozen=True)
class Unknown(Figures):
    """The rows with a category that the rule file does not list."""

    column: str
    before: float
    """The share of those that were too rare to list."""
    now: Rate
    values: tuple[str, ...]
    """The commonest of those that five rows share."""


@dataclass(frozen=True)
class Slip(Figures):
    """A rule with which the model agrees less often than it did."""

    rule: int
    text: str
    before: Rate
    now: Rate


@dataclass(frozen=True)
class Score(Figures):
    """A share on the new samples, beside the one in the rule file if it has any."""

    before: float | None
    now: Rate


@dataclass(frozen=True, repr=False)
class Check(Viewable):
    """What has changed since the rules were made. It is true if it has `passed`."""

    samples: int
    model: Literal["own", "new"] | None
    """Which model was asked, if any."""
    fidelity: Score | None
    """How often the rules give the model's answer. None without a model."""
    accuracy: Score | None
    """The model's."""
    agreement: Rate | None
    """Of the new model with the rules' own, if both were asked."""
    shifts: tuple[Shift, ...]
    """Of all that was compared, the largest first."""
    unknown: tuple[Unknown, ...]
    """The columns that have new categories."""
    slips: tuple[Slip, ...]
    """The rules with which the model agrees less often than it did."""
    faults: tuple[str, ...]
    """What looks broken, and would make any other call refuse the data."""
    limits: Limits

    @property
    def shifted(self) -> tuple[Shift, ...]:
        """The shifts that are sure, and either notable or past the limit."""
        limit = self.limits.max_shift
        least = NOTABLE if limit is None else min(limit, NOTABLE)
        return tuple(own for own in self.shifts if own.sure and own.psi > least)

    @property
    def failures(self) -> tuple[str, ...]:
        """A sentence for each limit that was passed."""
        return tuple(self._failures())

    @property
    def passed(self) -> bool:
        """Whether the data is within all the limits that were given."""
        return not self.failures

    def as_dict(self) -> dict[str, Any]:
        """As plain data, for JSON."""
        return plain(self, "passed", "failures", *vars(self))

    def _failures(self) -> Iterator[str]:
        limits = self.limits
        floors = (
            ("Fidelity", self.fidelity, limits.min_fidelity),
            ("Accuracy", self.accuracy, limits.min_accuracy),
        )
        for name, score, least in floors:
            if least is not None and score is None:
                yield f"{name} could not be measured."
            elif least is not None and score and score.now.share < least:
                yield f"{name} is {score.now}, under the limit of {percent(least)}."
        most = limits.max_shift
        if past := [own for own in self.shifted if most is not None and own.psi > most]:
            others = f", and so are {len(past) - 1:,} more" if past[2:] else ""
            others = others or "".join(f", and so is that in {own.name}" for own in past[1:])
            largest = f"{past[0].name} ({past[0].psi:.3g})"
            yield f"The shift in {largest} is over the limit of {most:g}{others}."
        for own in self.unknown:
            if limits.max_unknown is not None and own.now.share - own.before > limits.max_unknown:
                yield (
                    f"{own.column} has a new category in {own.now} of the rows, over the limit "
                    f"of {percent(limits.max_unknown)}."
                )
        if self.faults and not limits.anyway:
            yield "The data looks broken."

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        verdict = "passed" if self.passed else "failed"
        samples, shifts = plural(self.samples, "sample"), plural(len(self.shifted), "shift")
        return f"<Check of {samples}: {verdict}, {shifts}>"
