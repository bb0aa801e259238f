"""What a model leans on. Only a cue's `changes` hold samples."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rulelens.audit.plain import plain
from rulelens.modalities.edits import Edit
from rulelens.modalities.setup import Setup
from rulelens.modalities.showing import Example
from rulelens.models.fingerprint import Fingerprint
from rulelens.rules.rate import Rate
from rulelens.rules.wording import class_text
from rulelens.runtime.viewable import Viewable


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
class Cue(Viewable):
    """Something that the model's decisions depend on. Whether they should is for you to judge."""

    text: str
    """What it is, in words."""
    decisions: float
    """What cues are ranked by: an estimate of the share of all decisions that depend on it."""
    rules: tuple[int, ...]
    """The numbers of the rules that use it."""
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
    """For an image, the answers that an edit changes which neither adds nor removes the cue."""
    confirmed: bool = True
    """False for a concept of the explanation whose edits turn too few answers to be sure of."""

    @property
    def taken_out(self) -> float:
        """`removal` as a share."""
        return self.removal.share

    @property
    def put_in(self) -> float:
        """`insertion` as a share."""
        return self.insertion.share

    @property
    def kind(self) -> str:
        """For an image, which sort of cue it is, such as "moving mark" or "tint"."""
        return self.edit.kind

    @property
    def mask(self) -> np.ndarray | None:
        """For an image, a fixed mark's pixels as height x width. Other cues have none set."""
        return getattr(self.edit, "mask", None)

    @property
    def direction(self) -> str:
        """What speaks for which class, in words."""
        if self.favours is None:
            return "no value clearly speaks for one class"
        sides = (f"{words} speaks for {class_text(name)}" for words, name in self.values)
        return "; ".join(sides) or f"speaks for {class_text(self.favours)}"

    def as_dict(self) -> dict[str, Any]:
        """As plain data, for JSON."""
        found = plain(
            self, "text", "kind", "favours", "samples", "taken_out", "put_in", "decisions"
        )
        found |= plain(
            self, "rules", "removal", "insertion", "effect", "values", "sham", "confirmed"
        )
        return found | ({} if self.mask is None else {"pixels": np.argwhere(self.mask).tolist()})
