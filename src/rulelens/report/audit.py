"""What an audit finds, as data and in the terminal."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from rich.console import RenderableType
from rich.text import Text

from rulelens.meaning.edits import Edit, RegionEdit
from rulelens.report.example import Example
from rulelens.report.terminal import Printable, literal, percent, plural, table

NO_CUES = "No single phrase, small region or column was found to change the model's decisions."
NO_LABELS = "Not examined: this needs true labels."
NO_WEAK_SPOTS = "Under no rule is the model wrong clearly more often than elsewhere."
NO_CONTRARY = "Nothing was found that the model counts against what the labels say."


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
    favours: str
    """The class that it speaks for most."""
    samples: int
    """Those of that class that have it."""
    taken_out: float
    """The share of them that lose the class without it."""
    put_in: float
    """The share of other samples that get the class with it."""
    decisions: float
    """The share of all decisions that depend on it: those with it, times the mean of both rates."""
    rules: tuple[int, ...]
    edit: Edit = field(repr=False)
    changes: tuple[Change, ...] = field(default=(), repr=False)
    origin: Any = field(default=None, repr=False)
    """How samples reached the model, which `repair` then need not be told."""

    @property
    def mask(self) -> np.ndarray | None:
        """For an image, the cue's pixels, as height x width."""
        return self.edit.mask if isinstance(self.edit, RegionEdit) else None

    def as_dict(self) -> dict[str, Any]:
        names = ("text", "favours", "samples", "taken_out", "put_in", "decisions", "rules")
        pixels = {} if self.mask is None else {"pixels": np.argwhere(self.mask).tolist()}
        return {name: getattr(self, name) for name in names} | pixels


@dataclass(frozen=True)
class WeakSpot:
    """A rule under which the model is wrong far more often than elsewhere."""

    rule: int
    outcome: str
    samples: int
    wrong: float
    interval: tuple[float, float]
    """Holds for all the rules together, with 95% confidence."""
    elsewhere: float


@dataclass(frozen=True)
class Contrary:
    """The model counts `text` for a class, but samples with it have that label less often."""

    text: str
    favours: str
    samples: int
    share_with: float
    share_without: float


@dataclass(frozen=True, repr=False)
class Audit(Printable):
    samples: int
    cues: tuple[Cue, ...]
    """Strongest first."""
    weak_spots: tuple[WeakSpot, ...] | None
    contrary: tuple[Contrary, ...] | None
    """Both are None without labels."""

    def as_dict(self) -> dict[str, Any]:
        parts = {"weak_spots": self.weak_spots, "contrary": self.contrary}
        listed = {
            name: None if found is None else list(map(asdict, found))
            for name, found in parts.items()
        }
        return {"samples": self.samples, "cues": [cue.as_dict() for cue in self.cues], **listed}

    def __repr__(self) -> str:
        return f"<Audit of {plural(self.samples, 'sample')}: {plural(len(self.cues), 'cue')}>"

    def __rich_console__(self, *_: Any) -> Iterator[RenderableType]:
        yield Text(f"Cues: what the model leans on, in {plural(self.samples, 'sample')}", "bold")
        yield from self._cues()
        yield Text("\nWeak spots: where the model is often wrong", "bold")
        spots = [
            (
                f"{s.rule} ({s.outcome})",
                f"{s.samples:,}",
                percent(s.wrong),
                " to ".join(map(percent, s.interval)),
                percent(s.elsewhere),
            )
            for s in self.weak_spots or ()
        ]
        empty = NO_LABELS if self.weak_spots is None else NO_WEAK_SPOTS
        yield (
            table(("under rule", "samples", "wrong", "interval", "elsewhere"), spots)
            if spots
            else empty
        )
        yield Text("\nContrary evidence: what the model reads against the labels", "bold")
        rows = [
            (c.text, c.favours, f"{c.samples:,}", percent(c.share_with), percent(c.share_without))
            for c in self.contrary or ()
        ]
        headers = "evidence", "counts for", "samples", "so labelled with it", "without it"
        yield (
            table(headers, rows, left=2)
            if rows
            else NO_LABELS
            if self.contrary is None
            else NO_CONTRARY
        )

    def _cues(self) -> Iterator[RenderableType]:
        if not self.cues:
            yield NO_CUES
            return
        rows = [
            (
                str(at),
                cue.text,
                cue.favours,
                *map(percent, (cue.decisions, cue.taken_out, cue.put_in)),
            )
            for at, cue in enumerate(self.cues)
        ]
        yield table(("", "cue", "speaks for", "decisions", "taken out", "put in"), rows, left=3)
        yield Text("The last two say how often that edit changes the model's answer.", "dim")
        for change in self.cues[0].changes:
            if not change.before.picture:
                yield Text(f"\nCue 0 {change.action}:")
                for side in (change.before, change.after):
                    shown = "".join(text for text, _ in side.text) or ", ".join(side.cells)
                    yield literal(f"  {side.network}: {shown}")
