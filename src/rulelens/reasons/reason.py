"""Why one sample got its class."""

import math
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from rulelens.modalities.pictures import Picture
from rulelens.reasons.anchor import Anchor
from rulelens.reasons.counterfactual import Counterfactual
from rulelens.reasons.highlight import Highlight, highlight_of
from rulelens.reasons.working import Working
from rulelens.rules.model import Case
from rulelens.rules.plain import rule_as_dict
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.wording import class_text
from rulelens.runtime.viewable import Viewable, views

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_BARS = 30


@dataclass(frozen=True)
class Evidence:
    """One feature that the fired rules test, or a column that keeps or turns the answer."""

    feature: int
    text: str
    value: float
    contribution: float | None
    """What the feature adds to the score of the model's class. None without the model."""
    span: tuple[int, int] | None = None
    """For text: where the winning n-gram starts and ends, in tokens."""
    repeated: bool = False
    """Whether another feature has the same n-gram."""

    @property
    def against(self) -> bool:
        """Whether it pulls against the model's class."""
        return (self.contribution or 0) < 0

    @property
    def caption(self) -> str:
        """The text; for an n-gram also its place, its activation and whether it is repeated."""
        if self.span is None:
            return self.text
        notes = (
            f"token {self.span[0] + 1}, activation {self.value:.2f}{', repeated' * self.repeated}"
        )
        return f'"{self.text}" ({notes})'


@dataclass(frozen=True, repr=False)
class Reason(Viewable):
    """Why one sample got its class. Print it, or show it in a notebook."""

    label: int | None
    """The model's class. None if the rules were loaded without the model."""
    prediction: int
    """The class that the rule set gives."""
    case: Case
    """How `prediction` came about."""
    rules: RuleSet
    """The rules that fire, after the local rule if one was made."""
    numbers: tuple[int | None, ...]
    """The index of each in the whole rule set. A local rule has none."""
    evidence: tuple[Evidence, ...]
    """Strongest first."""
    pieces: tuple[str, ...] = ()
    """For text: each token as it is written."""
    picture: Picture | None = field(default=None, compare=False)
    baseline: str = ""
    """What the contributions are measured against, in words."""
    anchor: Anchor | None = None
    """For a table's row: the few columns that keep the model's answer, whatever the others are."""
    counterfactual: Counterfactual | None = None
    """With an `anchor`: the smallest change that gives another class, if one was found."""
    note: str = ""
    """For a table's row: why one of those two is missing."""
    working: Working | None = None
    """For points, and for rules with an ELSE: the page's answer, line by line."""
    places: tuple[tuple[str, Picture], ...] = field(default=(), compare=False)
    """For the concepts that the lines find in an image: its title, and where it lies."""
    in_units: bool = False
    """For bands: the contributions are to the model's output itself, and not to a class's score."""

    @property
    def added_to(self) -> str:
        """What of the model's the contributions add to, such as "score for grant"."""
        if self.in_units or self.label is None:
            return "output"
        return f"score for {class_text(self.rules.class_names[self.label])}"

    @property
    def columns(self) -> tuple[Any, ...] | None:
        """The columns that the reason rests on. None without an `anchor`."""
        return self.anchor.columns if self.anchor else None

    @property
    def holds(self) -> float | None:
        """The share of the model's answers that stay when all other columns are redrawn."""
        return self.anchor.kept.share if self.anchor else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% interval of `holds`."""
        return self.anchor.kept.interval() if self.anchor else None

    @property
    def agrees(self) -> bool | None:
        """Whether the rules give the model's class. None without the model."""
        return None if self.label is None else self.label == self.prediction

    @property
    def local(self) -> Rule | None:
        """The rule made for this sample because no other gives the model's class."""
        return next((rule for rule in self.rules if rule.local), None)

    @property
    def headline(self) -> str:
        """The model's answer and the rules', in a sentence or two."""
        if self.label is None:
            return self._verdict
        return f"The model says {class_text(self.rules.class_names[self.label])}. {self._verdict}"

    @property
    def _verdict(self) -> str:
        if self.working:
            lead = {None: "On the page,", True: "The page agrees:", False: "The page disagrees:"}
            return f"{lead[self.agrees]} {self.working.outcome}."
        given = class_text(self.rules.class_names[self.prediction])
        return {
            Case.AGREE: f"The rules that fire say {given}.",
            Case.CONFLICT: f"The rules that fire conflict; the vote among them gives {given}.",
            Case.NONE: f"No rule fires; those that come closest say {given}.",
        }[self.case]

    @property
    def weighed(self) -> bool:
        """Whether the model could be asked what some of the evidence adds."""
        shown = self.notable if self.working else self.evidence
        return any(item.contribution is not None for item in shown)

    @property
    def notable(self) -> list[Evidence]:
        """As much of the evidence as is worth showing. Absent phrases and bare padding are not."""
        worded = (
            item for item in self.evidence if item.span and any(self.pieces[slice(*item.span)])
        )
        return list(worded if self.pieces else self.evidence)[:MOST_BARS]

    @property
    def largest(self) -> float:
        return max((abs(item.contribution or 0) for item in self.evidence), default=0) or 1

    @property
    def highlight(self) -> Highlight | None:
        """For a text: its words, marked with what they add, and the sum."""
        return highlight_of(self)

    def figure(self) -> "Figure":
        """The contributions as a bar chart; or for points, the lines that hold."""
        return views().reason.figure(self)

    def _repr_html_(self) -> str:
        return views().notebook.cell(self, views().reason.notebook(self))

    def as_dict(self) -> dict[str, Any]:
        """As plain data, for JSON."""
        names, numbered = self.rules.class_names, zip(self.rules, self.numbers, strict=True)
        return {
            "network": None if self.label is None else names[self.label],
            "prediction": names[self.prediction],
            "case": str(self.case),
            "rules": [rule_as_dict(self.rules, rule, number) for rule, number in numbered],
            # JSON has no NaN, which is what a gap is here.
            "evidence": [
                asdict(item) | ({"value": None} if math.isnan(item.value) else {})
                for item in self.evidence
            ],
            "baseline": self.baseline,
            **({"text": shown.as_dict()} if (shown := self.highlight) else {}),
            "anchor": self.anchor and self.anchor.as_dict(),
            "counterfactual": self.counterfactual and self.counterfactual.as_dict(),
            "note": self.note,
        } | ({"agrees": self.agrees, **self.working.as_dict()} if self.working else {})

    def __repr__(self) -> str:
        return f"<Reason: {self.headline}>"
