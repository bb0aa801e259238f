"""Why one sample got its class, as data and in the terminal."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from rulelens.report.plain import rule_as_dict
from rulelens.report.terminal import Printable, literal, rule_block, table
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.voting import Case
from rulelens.rules.wording import class_text

BAR = 16


@dataclass(frozen=True)
class Evidence:
    """One feature that the fired rules test."""

    feature: int
    text: str
    value: float
    contribution: float | None
    """What the feature adds to the score of the network's class. None without the model."""

    @property
    def against(self) -> bool:
        """Whether it pulls against the network's class."""
        return (self.contribution or 0) < 0


@dataclass(frozen=True, repr=False)
class Reason(Printable):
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

    @property
    def local(self) -> Rule | None:
        """The rule made for this sample because no other gives the network's class."""
        return next((rule for rule in self.rules if rule.local), None)

    @property
    def headline(self) -> str:
        given = class_text(self.rules.class_names[self.prediction])
        verdict = {
            Case.AGREE: f"The rules that fire say {given}.",
            Case.CONFLICT: f"The rules that fire conflict; the vote among them gives {given}.",
            Case.NONE: f"No rule fires; those that come closest say {given}.",
        }[self.case]
        if self.label is None:
            return verdict
        return f"The network says {class_text(self.rules.class_names[self.label])}. {verdict}"

    def as_dict(self) -> dict[str, Any]:
        names, numbered = self.rules.class_names, zip(self.rules, self.numbers, strict=True)
        return {
            "network": None if self.label is None else names[self.label],
            "prediction": names[self.prediction],
            "case": str(self.case),
            "rules": [rule_as_dict(self.rules, rule, number) for rule, number in numbered],
            "evidence": [asdict(item) for item in self.evidence],
        }

    def __repr__(self) -> str:
        return f"<Reason: {self.headline}>"

    def __rich_console__(self, *_: Any) -> Iterator[RenderableType]:
        yield literal(self.headline, "bold")
        for number, rule in zip(self.numbers, self.rules, strict=True):
            title = "Local rule, made for this sample" if rule.local else f"Rule {number}"
            yield ""
            yield rule_block(self.rules, rule, title)
        if self.evidence:
            yield ""
            yield self._evidence()

    def _evidence(self) -> RenderableType:
        largest = max(abs(item.contribution or 0) for item in self.evidence) or 1
        rows = []
        for item in self.evidence:
            share = item.contribution
            length = round(BAR * abs(share or 0) / largest)
            bar = Text("-" * length, "red") if item.against else Text("+" * length, "green")
            rows.append((item.text, "" if share is None else f"{share:+.3f}", bar))
        heading = "" if self.label is None else "contribution"
        return table(("evidence", heading, ""), rows, left=3)
