"""What an audit finds, as data and in the terminal. Only a cue's `changes` hold samples."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.console import RenderableType
from rich.text import Text

from rulelens.audit.edits import Edit, RegionEdit
from rulelens.errors import OptionError
from rulelens.modalities.showing import Example
from rulelens.models.fingerprint import Fingerprint
from rulelens.report.terminal import Printable, literal, percent, plural, table
from rulelens.rules.rate import Rate
from rulelens.rules.wording import class_text

if TYPE_CHECKING:
    from rulelens.extraction.record import Record

NO_CUES = "No cue was found among those that were tried."
NO_LABELS = "Not examined: this needs true labels."
NO_WEAK_SPOTS = "Under no rule is the model wrong clearly more often than elsewhere."
NO_CONTRARY = (
    "Of the words or conditions that the rules use, the model counts none clearly against what "
    "the labels say."
)
NO_DIRECTION = "no value clearly speaks for one class"
MOST_NAMED = 30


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
    favours: str | None
    """The class that it speaks for. For a column, that of the first of its `values`, if any."""
    samples: int
    """Those of that class that have it."""
    removal: Rate
    """Of such samples, those that lose the class when it is taken out."""
    insertion: Rate
    """Of samples with neither it nor the class, those that get the class when it is put in."""
    decisions: float
    """What cues are ranked by: an estimate of the share of all decisions that depend on it."""
    rules: tuple[int, ...]
    edit: Edit = field(repr=False)
    changes: tuple[Change, ...] = field(default=(), repr=False)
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
        return self.edit.mask if isinstance(self.edit, RegionEdit) else None

    @property
    def direction(self) -> str:
        """What speaks for which class, in words."""
        if self.favours is None:
            return NO_DIRECTION
        sides = (f"{words} speaks for {class_text(name)}" for words, name in self.values)
        return "; ".join(sides) or f"speaks for {class_text(self.favours)}"

    def as_dict(self) -> dict[str, Any]:
        found = _plain(self, "text", "favours", "samples", "taken_out", "put_in", "decisions")
        found |= _plain(self, "rules", "removal", "insertion", "effect", "values", "sham")
        return found | ({} if self.mask is None else {"pixels": np.argwhere(self.mask).tolist()})


@dataclass(frozen=True)
class WeakSpot:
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

    def as_dict(self) -> dict[str, Any]:
        return _plain(self, *vars(self), "samples", "wrong", "elsewhere")


@dataclass(frozen=True)
class Contrary:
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

    def as_dict(self) -> dict[str, Any]:
        return _plain(self, *vars(self), "samples", "share_with", "share_without")


@dataclass(frozen=True)
class Subject:
    """The model that an audit speaks of, and the rules that its numbers refer to."""

    model: Fingerprint
    rules: tuple[Any, ...]
    traced: bool

    @staticmethod
    def of(record: "Record") -> "Subject":
        names = record.rules.class_names
        rules = tuple((names[rule.label], rule.conditions) for rule in record.rules)
        return Subject(record.model, rules, record.parent is not None)


@dataclass(frozen=True, repr=False)
class Audit(Printable):
    samples: int
    cues: tuple[Cue, ...]
    """Strongest first."""
    weak_spots: tuple[WeakSpot, ...] | None
    contrary: tuple[Contrary, ...] | None
    """Both are None without labels."""
    scope: str
    """What was tried, and what that cannot show."""
    columns: Mapping[str, Rate]
    """For each column of a table, the answers that change when it takes another of its values."""
    subject: Subject

    @property
    def effects(self) -> dict[str, float]:
        """The same as shares."""
        return {name: rate.share for name, rate in self.columns.items()}

    def require_of(self, record: "Record") -> None:
        """Raise unless this is an audit of these rules, or of those that they were traced from."""
        if self.subject not in [Subject.of(own) for own in (record, record.parent) if own]:
            same = self.subject.model == record.model
            raise OptionError(
                f"This audit was made for {'other rules' if same else 'another model'}, so its "
                "findings are not this explanation's. Pass the result of its own audit()."
            )

    def as_dict(self) -> dict[str, Any]:
        parts = {"cues": self.cues, "weak_spots": self.weak_spots, "contrary": self.contrary}
        listed = {
            name: None if found is None else [item.as_dict() for item in found]
            for name, found in parts.items()
        }
        return {
            **_plain(self, "samples", "scope", "effects"),
            "model": self.subject.model.short,
            **listed,
        }

    def __repr__(self) -> str:
        return f"<Audit of {plural(self.samples, 'sample')}: {plural(len(self.cues), 'cue')}>"

    def __rich_console__(self, *_: Any) -> Iterator[RenderableType]:
        yield Text(f"Cues: what the model leans on, in {plural(self.samples, 'sample')}", "bold")
        yield cue_table(self.cues) if self.cues else NO_CUES
        yield literal(self.scope, "dim")

        yield Text("\nWeak spots: where the model is often wrong", "bold")
        spots = [
            (
                f"{spot.rule} ({class_text(spot.outcome)})",
                str(spot.errors),
                " to ".join(map(percent, spot.interval)),
                str(spot.other_errors),
            )
            for spot in self.weak_spots or ()
        ]
        empty = NO_LABELS if self.weak_spots is None else NO_WEAK_SPOTS
        yield table(("under rule", "wrong", "interval", "elsewhere"), spots) if spots else empty

        yield Text("\nContrary evidence: what the model reads against the labels", "bold")
        rows = [
            (c.text, class_text(c.favours), *map(str, (c.raises, c.labelled, c.others_labelled)))
            for c in self.contrary or ()
        ]
        headers = "evidence", "counts for", "raises its score", "so labelled with it", "without it"
        empty = NO_LABELS if self.contrary is None else NO_CONTRARY
        yield table(headers, rows, left=2) if rows else empty


def cue_table(cues: Sequence[Cue]) -> RenderableType:
    if cues[0].effect:
        rows = [(str(at), cue.text, str(cue.effect), cue.direction) for at, cue in enumerate(cues)]
        return table(("", "column", "answers that change", "which way"), rows, left=4)
    headers = ["", "cue", "speaks for", "lost when taken out", "gained when put in"]
    headers += ["changed by a sham"] * bool(cues[0].sham)
    lines = [
        [str(at), cue.text, class_text(cue.favours or "")]
        + [str(rate) for rate in (cue.removal, cue.insertion, cue.sham) if rate]
        for at, cue in enumerate(cues)
    ]
    return table(headers, lines, left=3)


def column_scope(effects: Mapping[str, Rate]) -> str:
    idle = [name for name, rate in effects.items() if rate.total and not rate.count]
    constant = [name for name, rate in effects.items() if not rate.total]
    return (
        "Each column was changed alone: every row took each of its other values in turn, or one at "
        "random where they are many. "
        + f"No answer changed with {few(idle)}. " * bool(idle)
        + f"There was no other value to try for {few(constant)}. " * bool(constant)
        + "This cannot show what only several columns change together, nor that one column "
        "stands in for another."
    )


def few(names: Sequence[str]) -> str:
    """Columns by name or, if they are many, by their number."""
    return ", ".join(names) if len(names) <= MOST_NAMED else f"{len(names):,} of the columns"


def _plain(item: Any, *names: str) -> dict[str, Any]:
    values = {name: getattr(item, name) for name in names}
    return {name: v.as_dict() if isinstance(v, Rate) else v for name, v in values.items()}
