"""How two explanations differ on the same samples, as data and in the terminal."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Literal

from rich.console import RenderableType
from rich.text import Text

from rulelens.report.terminal import Printable, percent, plural, table
from rulelens.rules.rate import Rate

Fate = Literal["went", "came", "changed", "stayed"]
MOST_SHOWN = 20


@dataclass(frozen=True)
class RuleFate:
    """Two networks have different features, so rules are paired by the samples that they cover."""

    fate: Fate
    outcome: str
    before: int | None
    after: int | None
    samples: int
    overlap: float
    """The samples that both cover, as a share of those that either does."""


@dataclass(frozen=True)
class CueFate:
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
class Comparison(Printable):
    samples: int
    agreement: float
    """The share of the samples to which both models give the same class."""
    accuracies: tuple[float, float] | None
    rules: tuple[RuleFate, ...]
    cues: tuple[CueFate, ...]

    def as_dict(self) -> dict[str, Any]:
        cues = [asdict(cue) | {"before": cue.before, "after": cue.after} for cue in self.cues]
        return asdict(self) | {"cues": cues}

    def __rich_console__(self, *_: Any) -> Iterator[RenderableType]:
        yield Text(
            f"The models agree on {percent(self.agreement)} of {plural(self.samples, 'sample')}.",
            "bold",
        )
        if self.accuracies:
            yield "Accuracy went from {} to {}.".format(*map(percent, self.accuracies))
        cues = [(cue.text, cue.fate, str(cue.old), str(cue.new)) for cue in self.cues]
        yield ""
        yield (
            table(("cue", "", "answers that it changes, before", "after"), cues, left=2)
            if cues
            else "No cue was found in either. An audit says what is looked for."
        )
        counts = Counter(rule.fate for rule in self.rules)
        yield Text(
            "\nRules: " + ", ".join(f"{count:,} {fate}" for fate, count in counts.items()), "bold"
        )
        rows = [
            (
                r.outcome,
                r.fate,
                *("-" if at is None else str(at) for at in (r.before, r.after)),
                f"{r.samples:,}",
                percent(r.overlap),
            )
            for r in self.rules
            if r.fate != "stayed"
        ]
        if rows:
            yield table(
                ("class", "", "rule before", "after", "samples", "overlap"),
                rows[:MOST_SHOWN],
                left=2,
            )
