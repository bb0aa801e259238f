"""What an audit, a comparison and a repair find. Only a cue's `changes` hold samples."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np

from rulelens.data.dataset import Dataset
from rulelens.errors import OptionError
from rulelens.extraction.record import Record
from rulelens.modalities.edits import Edit
from rulelens.modalities.setup import Setup
from rulelens.modalities.showing import Example
from rulelens.models.fingerprint import Fingerprint
from rulelens.rules.rate import Rate
from rulelens.rules.wording import class_text, plural
from rulelens.runtime.viewable import Viewable

Fate = Literal["went", "came", "changed", "stayed"]


class Figures:
    def as_dict(self) -> dict[str, Any]:
        """The fields, and the properties that follow from them."""
        derived = (name for name, own in vars(type(self)).items() if isinstance(own, property))
        return _plain(self, *vars(self), *derived)


@dataclass(frozen=True)
class Origin:
    """How samples reach some models, which `repair` then need not be told."""

    setup: Setup
    models: tuple[Fingerprint, ...]


@dataclass(frozen=True)
class Change:
    """One sample whose class an edit changes."""

    action: str
    before: Example
    after: Example


@dataclass(frozen=True, eq=False)
class Cue:
    """Something that the model's decisions depend on. Whether they should is for you to judge."""

    text: str
    decisions: float
    """What cues are ranked by: an estimate of the share of all decisions that depend on it."""
    rules: tuple[int, ...]
    edit: Edit = field(repr=False)
    changes: tuple[Change, ...] = field(repr=False)
    favours: str | None = None
    """The class that it speaks for. For a column, that of the first of its `values`, if any."""
    samples: int = 0
    """Those of that class that have it."""
    removal: Rate = field(default_factory=Rate)
    """Of such samples, those that lose the class when it is taken out."""
    insertion: Rate = field(default_factory=Rate)
    """Of samples with neither it nor the class, those that get the class when it is put in."""
    origin: Any = field(default=None, repr=False)
    effect: Rate | None = None
    """For a column, the answers that change when it alone takes another of its values."""
    values: tuple[tuple[str, str], ...] = ()
    """For a column, some of its values in words, each with the class that they speak for."""
    sham: Rate | None = None
    """For a region, the answers that a patch changes which neither adds nor removes the cue."""

    @property
    def taken_out(self) -> float:
        return self.removal.share

    @property
    def put_in(self) -> float:
        return self.insertion.share

    @property
    def mask(self) -> np.ndarray | None:
        """For an image, the cue's pixels, as height x width."""
        return getattr(self.edit, "mask", None)

    @property
    def direction(self) -> str:
        """What speaks for which class, in words."""
        if self.favours is None:
            return "no value clearly speaks for one class"
        sides = (f"{words} speaks for {class_text(name)}" for words, name in self.values)
        return "; ".join(sides) or f"speaks for {class_text(self.favours)}"

    def as_dict(self) -> dict[str, Any]:
        found = _plain(self, "text", "favours", "samples", "taken_out", "put_in", "decisions")
        found |= _plain(self, "rules", "removal", "insertion", "effect", "values", "sham")
        return found | ({} if self.mask is None else {"pixels": np.argwhere(self.mask).tolist()})


@dataclass(frozen=True)
class WeakSpot(Figures):
    """A rule under which the model is wrong far more often than elsewhere."""

    rule: int
    outcome: str
    errors: Rate
    other_errors: Rate
    interval: tuple[float, float]
    """Holds for all the rules together, with 95% confidence."""

    @property
    def samples(self) -> int:
        return self.errors.total

    @property
    def wrong(self) -> float:
        return self.errors.share

    @property
    def elsewhere(self) -> float:
        return self.other_errors.share


@dataclass(frozen=True)
class Contrary(Figures):
    """The model counts `text` for a class, but samples with it have that label less often."""

    text: str
    favours: str
    raises: Rate
    """The samples in which it raises the score of that class."""
    labelled: Rate
    """The samples with it that have that label."""
    others_labelled: Rate

    @property
    def samples(self) -> int:
        return self.labelled.total

    @property
    def share_with(self) -> float:
        return self.labelled.share

    @property
    def share_without(self) -> float:
        return self.others_labelled.share


@dataclass(frozen=True)
class Subject:
    """The model that an audit speaks of, and the rules that its numbers refer to."""

    model: Fingerprint
    rules: tuple[Any, ...]
    traced: bool

    @staticmethod
    def of(record: Record) -> "Subject":
        names = record.rules.class_names
        rules = tuple((names[rule.label], rule.conditions) for rule in record.rules)
        return Subject(record.model, rules, record.parent is not None)


@dataclass(frozen=True, repr=False)
class Audit(Viewable):
    samples: int
    cues: tuple[Cue, ...]
    """Strongest first."""
    weak_spots: tuple[WeakSpot, ...] | None
    contrary: tuple[Contrary, ...] | None
    """Both are None without labels, and this is for features that cannot be changed alone."""
    scope: str
    """What was tried, and what that cannot show."""
    columns: Mapping[str, Rate]
    """For each column of a table, the answers that change when it takes another of its values."""
    subject: Subject

    @property
    def effects(self) -> dict[str, float]:
        """The same as shares."""
        return {name: rate.share for name, rate in self.columns.items()}

    def require_of(self, record: Record) -> None:
        """Raise unless this is an audit of these rules, or of those that they were traced from."""
        if self.subject not in [Subject.of(own) for own in (record, record.parent) if own]:
            same = self.subject.model == record.model
            raise OptionError(
                f"This audit was made for {'other rules' if same else 'another model'}, so its "
                "findings are not this explanation's. Pass the result of its own audit()."
            )

    def as_dict(self) -> dict[str, Any]:
        about = _plain(self, "samples", "scope", "effects") | {"model": self.subject.model.short}
        return about | _plain(self, "cues", "weak_spots", "contrary")

    def __repr__(self) -> str:
        return f"<Audit of {plural(self.samples, 'sample')}: {plural(len(self.cues), 'cue')}>"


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
class Comparison(Figures, Viewable):
    samples: int
    agreement: float
    """The share of the samples to which both models give the same class."""
    accuracies: tuple[float, float] | None
    rules: tuple[RuleFate, ...]
    cues: tuple[CueFate, ...]


@dataclass(frozen=True)
class Standing(Figures):
    changed: Rate
    """The samples whose class differs between a copy with the cues and one without."""
    right: Rate
    fairly_right: Rate
    """On those copies, where the cues say nothing of the class."""

    @property
    def reliance(self) -> float:
        return self.changed.share

    @property
    def accuracy(self) -> float:
        return self.right.share

    @property
    def fair_accuracy(self) -> float:
        return self.fairly_right.share


@dataclass(frozen=True, repr=False)
class Repair(Viewable):
    cues: tuple[str, ...]
    samples: int
    on_test: bool
    """Whether the figures are from test samples, or from some that only the repair did not see."""
    before: Standing
    after: Standing | None = None
    model: Any = None
    """The retrained copy of a PyTorch model."""
    added: Dataset | None = None
    """For any other model, the samples to train it on."""
    leans_on: tuple[Cue, ...] = ()
    """The copy's strongest cues."""

    def as_dict(self) -> dict[str, Any]:
        return _plain(self, "cues", "samples", "on_test", "before", "after", "leans_on")


def _plain(item: Any, *names: str) -> dict[str, Any]:
    return {name: _as_json(getattr(item, name)) for name in names}


def _as_json(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_as_json(part) for part in value]
    if isinstance(value, Figures | Cue):
        return value.as_dict()
    return asdict(value) if isinstance(value, Rate) else value
