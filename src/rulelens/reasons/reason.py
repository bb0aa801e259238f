"""Why one sample got its class."""

import math
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from rulelens.modalities.columns import few
from rulelens.modalities.pictures import Picture
from rulelens.modalities.showing import marked
from rulelens.reasons.working import Working
from rulelens.rules.model import Case
from rulelens.rules.plain import rule_as_dict
from rulelens.rules.rate import Rate
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.wording import class_text
from rulelens.runtime.viewable import Viewable, views

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_BARS = 30


@dataclass(frozen=True)
class Evidence:
    """One feature that the fired rules test, or a column that could turn the answer."""

    feature: int
    text: str
    value: float
    contribution: float | None
    """What the feature adds to the score of the network's class. None without the model."""
    span: tuple[int, int] | None = None
    """For text: where the winning n-gram starts and ends, in tokens."""
    repeated: bool = False
    """Whether another feature has the same n-gram."""

    @property
    def against(self) -> bool:
        """Whether it pulls against the network's class."""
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


@dataclass(frozen=True)
class Turn:
    """A column whose change alone gives the sample another class."""

    feature: int
    text: str
    change: str
    """The values that do so, in words."""
    label: int
    """The class that they give."""
    rate: Rate
    """Of the other values that were tried, those that change the answer."""


@dataclass(frozen=True, repr=False)
class Reason(Viewable):
    label: int | None
    """The network's class. None if the rules were loaded without the model."""
    prediction: int
    """The class that the rule set gives."""
    case: Case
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
    turns: tuple[Turn, ...] | None = None
    """None unless the sample is a table's row, and the model is at hand."""
    untried: tuple[str, ...] = ()
    """The columns of which no other value is known."""
    working: Working | None = None
    """For points, and for rules with an ELSE: the page's answer, line by line."""

    @property
    def agrees(self) -> bool | None:
        """Whether the rules give the model's class. None without the model."""
        return None if self.label is None else self.label == self.prediction

    @property
    def local(self) -> Rule | None:
        """The rule made for this sample because no other gives the network's class."""
        return next((rule for rule in self.rules if rule.local), None)

    @property
    def headline(self) -> str:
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
    def what_if(self) -> list[tuple[str, str, str, str]]:
        """The turns as a table, with its heading."""
        heading = "now", "changed to", "can give", "values tried that turn the answer"
        names = self.rules.class_names
        return [heading] + [
            (turn.text, turn.change, class_text(names[turn.label]), str(turn.rate))
            for turn in self.turns or ()
        ]

    @property
    def what_if_title(self) -> str:
        """Beside a page's own answer, it must be said whose answer turns."""
        return "Changing one column alone" + ", and asking the model" * bool(self.working)

    @property
    def what_if_note(self) -> str:
        rest = "any other column" if self.turns else "any one column"
        untried = f" Not tried, for want of samples with other values: {few(self.untried)}."
        return f"No value that was tried in {rest} turns the answer.{untried * bool(self.untried)}"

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
    def highlighted(self) -> tuple[tuple[str, str], ...]:
        """The text in stretches, each marked "for" the network's class, "against" it, or ""."""
        shares = [(item.span, item.contribution) for item in self.evidence if item.span]
        # Every feature has some winner, so marking them all would mark the whole text.
        strong = [
            (span, share or 1)
            for span, share in shares
            if share is None or abs(share) >= self.largest / 4
        ]
        return marked(self.pieces, strong)

    def figure(self) -> "Figure":
        """The contributions as a bar chart; or for points, the lines that hold."""
        return views().reason.figure(self)

    def _repr_html_(self) -> str:
        return views().reason.notebook(self)

    def as_dict(self) -> dict[str, Any]:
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
            "turns": None if self.turns is None else [asdict(turn) for turn in self.turns],
            "untried": self.untried,
        } | ({"agrees": self.agrees, **self.working.as_dict()} if self.working else {})

    def __repr__(self) -> str:
        return f"<Reason: {self.headline}>"
