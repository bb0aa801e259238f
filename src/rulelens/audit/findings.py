"""What an audit finds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from rulelens.audit.cues import Cue
from rulelens.audit.plain import Figures, plain
from rulelens.errors import OptionError
from rulelens.extraction.record import Record
from rulelens.models.fingerprint import Fingerprint
from rulelens.rules.condition import Condition
from rulelens.rules.rate import Rate
from rulelens.rules.wording import plural
from rulelens.runtime.viewable import Viewable


@dataclass(frozen=True)
class WeakSpot(Figures):
    """A short rule under which the model is wrong far more often than elsewhere."""

    text: str
    conditions: tuple[Condition, ...]
    """On the columns of `explanation.features(x)`."""
    errors: Rate
    """The model's errors under the rule. `wrong` is their share."""
    other_errors: Rate
    """Its errors on all other samples. `elsewhere` is their share."""
    confirmed: Rate
    """The errors under it in the half of the samples that did not find it.

    Empty if it took all the samples to find it, and it passed a permutation test instead.
    """
    interval: tuple[float, float]
    """Of `confirmed`. Those of all weak spots hold together with 95% confidence."""
    answer: str
    label: str
    mistaken: Rate
    """Of its errors, those with the commonest mistake: `answer` in place of `label`."""

    @property
    def of_all_errors(self) -> float:
        """The share of all the model's errors that lie under the rule."""
        return self.errors.count / (self.errors + self.other_errors).count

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
    """The samples without it that have that label."""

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
class Group(Figures):
    """The samples with one value, or one range of values, in a protected column."""

    text: str
    samples: int
    answers: Mapping[str, Rate]
    """For each class, the samples that the model gives it."""
    errors: Rate | None
    """The samples on which the model is wrong. None without labels."""
    missed: Mapping[str, Rate]
    """For each class, the errors among the samples with that label. Empty without labels."""
    turned: Mapping[str, Rate]
    """For each class, the answers that turn to it when these samples get another value."""


@dataclass(frozen=True)
class Proxy(Figures):
    """A feature that gives a group away."""

    column: str
    strength: float
    """Its correlation with being in the group, from 0 to 1: Cramér's V, less what chance gives."""
    text: str
    """The values that point to the group."""
    group: str
    inside: Rate
    outside: Rate
    """The members of the group among the samples with those values, and among the others."""
    effect: Rate | None
    """For a column, the answers that change when it alone does."""


@dataclass(frozen=True)
class Protected(Figures):
    """What the model does with the groups of one protected column."""

    name: str
    groups: tuple[Group, ...]
    effect: Rate | None
    """The answers that change when it alone does. None if the model does not take it."""
    proxies: tuple[Proxy, ...]
    """Up to five features that give a group away, with a `strength` of 0.2 or more."""

    def ratio(self, outcome: str) -> float | None:
        """The lowest share of a class among the groups, over the highest."""
        shares = [group.answers[outcome].share for group in self.groups]
        return min(shares) / max(shares) if any(shares) else None


@dataclass(frozen=True)
class Treatment(Figures):
    """A group that gets a class far less often than others do."""

    text: str
    outcome: str
    gets: Rate
    """Its samples that get the class."""
    others: Rate
    """The same samples with the protected values of others. If it was not `tried`, the others."""
    lost: Rate | None
    """Of samples that did not find the rule and get the class outside the group, those that lose
    it when they are put inside. None if the model does not read what marks the group."""

    @property
    def tried(self) -> bool:
        """Whether the model was seen to answer otherwise for the protected values alone."""
        return self.lost is not None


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
    """What a model leans on, where it is wrong, and whom it treats differently."""

    samples: int
    cues: tuple[Cue, ...]
    """Strongest first."""
    weak_spots: tuple[WeakSpot, ...] | None
    """None without labels."""
    contrary: tuple[Contrary, ...] | None
    """None without labels, and for features that cannot be changed alone."""
    scope: str
    """What was tried, and what that cannot show."""
    columns: Mapping[str, Rate]
    """For each column of a table, the answers that change when it takes another of its values."""
    subject: Subject
    protected: Mapping[str, Protected] = field(default_factory=dict)
    """The groups of each protected column, by its name."""
    treated: tuple[Treatment, ...] = ()
    """The protected groups, and pairs of them, that are treated differently."""

    @property
    def effects(self) -> dict[str, float]:
        """`columns` as shares, and 0 for a protected column that the model does not take."""
        shares = {name: rate.share for name, rate in self.columns.items()}
        return shares | {name: 0.0 for name in self.protected if name not in shares}

    def require_of(self, record: Record) -> None:
        """Raise unless this is an audit of these rules, or of those that they were traced from."""
        if self.subject not in [Subject.of(own) for own in (record, record.parent) if own]:
            same = self.subject.model == record.model
            raise OptionError(
                f"This audit was made for {'other rules' if same else 'another model'}, so its "
                "findings are not this explanation's. Pass the result of its own audit()."
            )

    def as_dict(self) -> dict[str, Any]:
        """As plain data, for JSON."""
        about = plain(self, "samples", "scope", "effects") | {"model": self.subject.model.short}
        return about | plain(self, "cues", "weak_spots", "contrary", "protected", "treated")

    def __repr__(self) -> str:
        return f"<Audit of {plural(self.samples, 'sample')}: {plural(len(self.cues), 'cue')}>"
