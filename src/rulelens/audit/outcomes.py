"""What a comparison and a repair find."""

from dataclasses import dataclass
from typing import Any, Literal

from rulelens.audit.cues import Cue
from rulelens.audit.plain import Figures, plain
from rulelens.data.dataset import Dataset
from rulelens.rules.rate import Rate
from rulelens.runtime.viewable import Viewable

Fate = Literal["went", "came", "changed", "stayed"]


@dataclass(frozen=True)
class RuleFate(Figures):
    """Two networks have different features, so rules are paired by the samples that they cover."""

    fate: Fate
    outcome: str
    before: int | None
    after: int | None
    samples: int
    overlap: float
    """The samples that both cover, as a share of those that either does."""


@dataclass(frozen=True)
class CueFate(Figures):
    """Whether a cue came, went, changed or stayed, from the earlier model to the later one."""

    fate: Fate
    text: str
    old: Rate
    new: Rate
    """The answers that change with it. None are tried where a model has no such input."""

    @property
    def before(self) -> float | None:
        return self.old.share if self.old.total else None

    @property
    def after(self) -> float | None:
        return self.new.share if self.new.total else None


@dataclass(frozen=True)
class Comparison(Figures):
    """What differs between two models, such as one before a repair and one after it."""

    samples: int
    agreement: float
    """The share of the samples to which both models give the same class."""
    accuracies: tuple[float, float] | None
    """Of the earlier model and the later one. None without labels."""
    rules: tuple[RuleFate, ...]
    cues: tuple[CueFate, ...]


@dataclass(frozen=True)
class Standing(Figures):
    """How far a model relies on the rejected cues, and how right it is with and without them."""

    changed: Rate
    """The samples whose class differs between a copy with the cues and one without."""
    right: Rate
    """The samples that get their true label, as they are."""
    fairly_right: Rate
    """On those copies, where the cues say nothing of the class."""

    @property
    def reliance(self) -> float:
        """`changed` as a share."""
        return self.changed.share

    @property
    def accuracy(self) -> float:
        """`right` as a share."""
        return self.right.share

    @property
    def fair_accuracy(self) -> float:
        """`fairly_right` as a share."""
        return self.fairly_right.share


@dataclass(frozen=True, repr=False)
class Repair(Viewable):
    """The retrained model or the samples for it, with how it stood `before` and `after`."""

    cues: tuple[str, ...]
    samples: int
    on_test: bool
    """Whether the figures are from test samples, or from some that only the repair did not see."""
    before: Standing
    after: Standing | None = None
    """None if the model could not be retrained here."""
    model: Any = None
    """The retrained copy of a PyTorch model."""
    added: Dataset | None = None
    """For any other model, the samples to train it on."""
    leans_on: tuple[Cue, ...] = ()
    """The copy's strongest cues."""

    def as_dict(self) -> dict[str, Any]:
        """As plain data, for JSON."""
        return plain(self, "cues", "samples", "on_test", "before", "after", "leans_on")
