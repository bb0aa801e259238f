"""What a repair did, as data and in the terminal."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from rulelens.audit.findings import Cue, cue_table
from rulelens.data.dataset import Dataset
from rulelens.report.terminal import Printable, literal, plural, table
from rulelens.rules.rate import Rate


@dataclass(frozen=True)
class Standing:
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

    def as_dict(self) -> dict[str, Any]:
        shares = ("reliance", "accuracy", "fair_accuracy")
        return {name: getattr(self, name) for name in shares} | asdict(self)


@dataclass(frozen=True, repr=False)
class Repair(Printable):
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
        figures: dict[str, Any] = {
            "before": self.before.as_dict(),
            "after": self.after and self.after.as_dict(),
        }
        figures["leans_on"] = [cue.as_dict() for cue in self.leans_on]
        return {"cues": self.cues, "samples": self.samples, "on_test": self.on_test, **figures}

    def __rich_console__(self, *_: Any) -> Iterator[RenderableType]:
        yield literal(f"Rejected: {'; '.join(self.cues)}", "bold")
        origin = (
            "of test data"
            if self.on_test
            else "kept out of the repair, though not out of the first training"
        )
        yield f"Measured on {plural(self.samples, 'sample')} {origin}.\n"
        names = {
            "changed": "answers that change with the cues",
            "right": "accuracy",
            "fairly_right": "accuracy when the cues say nothing",
        }
        sides = [side for side in (self.before, self.after) if side]
        rows = [
            (text, *(str(getattr(side, name)) for side in sides)) for name, text in names.items()
        ]
        yield table(("", "before", "after")[: 1 + len(sides)], rows)
        if self.leans_on:
            yield Text(
                "\nThose figures cover only what was rejected. The copy leans most on these; is "
                "any the rest of it?"
            )
            yield cue_table(self.leans_on)
        if self.added:
            yield Text(
                "\nOnly PyTorch models are retrained here. Train yours on the "
                f"{len(self.added):,} new samples."
            )
