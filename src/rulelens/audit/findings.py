"""What an audit finds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rulelens.audit.cues import Cue
from rulelens.audit.plain import Figures, plain
from rulelens.errors import OptionError
from rulelens.extraction.record import Record
from rulelens.models.fingerprint import Fingerprint
from rulelens.rules.rate import Rate
from rulelens.rules.wording import plural
from rulelens.runtime.viewable import Viewable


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
        about = plain(self, "samples", "scope", "effects") | {"model": self.subject.model.short}
        return about | plain(self, "cues", "weak_spots", "contrary")

    def __repr__(self) -> str:
        return f"<Audit of {plural(self.samples, 'sample')}: {plural(len(self.cues), 'cue')}>"
