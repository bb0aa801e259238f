"""What would have to differ in a row for the model to give it another class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rulelens.rules.wording import class_text
from rulelens.runtime.viewable import Viewable

WAYS = 3

Named = str | int | Sequence[str | int]


@dataclass(frozen=True)
class Constraints:
    """Which changes are sought. Columns are given by name or by index."""

    to: Any = None
    fixed: Named = ()
    only_up: Named = ()
    only_down: Named = ()

    @property
    def given(self) -> bool:
        named = self.fixed, self.only_up, self.only_down
        return self.to is not None or any(isinstance(own, int) or len(own) for own in named)


@dataclass(frozen=True)
class Step:
    """One change, in words.

    Attributes:
        name: What the column is called.
        old: The row's value.
        new: The value that it is changed to.
        features: The index of the column; or of each that changes, of a category's indicators.
        clash: A column with whose value no known sample has such a new value, if there is one.
    """

    name: str
    old: str
    new: str
    features: tuple[int, ...]
    clash: str | None = None


@dataclass(frozen=True, repr=False)
class Counterfactual(Viewable):
    """The smallest change found that gives a row another class. The model was asked about it.

    Attributes:
        sample: The changed row, as the model takes it: a one-row frame, or an array of one row.
        changes: The new value of each changed column.
        label: The index of the class that the model gives `sample`.
        answer: That class's name.
        steps: The changes in words.
        alternatives: Other ways, each with other columns, the smaller first.
    """

    sample: Any = field(compare=False)
    changes: Mapping[Any, Any]
    label: int
    answer: str
    steps: tuple[Step, ...]
    alternatives: tuple["Counterfactual", ...] = ()

    @property
    def ways(self) -> tuple["Counterfactual", ...]:
        """This one, and then the alternatives."""
        return self, *self.alternatives

    @property
    def rows(self) -> list[tuple[str, ...]]:
        """This way and the alternatives as a table, with its heading."""
        found: list[tuple[str, ...]] = [("", "column", "from", "to", "the model then says")]
        for number, way in enumerate(self.ways):
            for at, step in enumerate(way.steps):
                joint = "and" if at else "or" if number else "change"
                answer = class_text(way.answer) * (step is way.steps[-1])
                found.append((joint, step.name, step.old, step.new, answer))
        return found

    @property
    def notes(self) -> list[str]:
        """Which changes make a row that is unlike any real one."""
        steps = (step for way in self.ways for step in way.steps)
        notes = (
            f"Unusual: changing {step.name} to {step.new} fits badly with this row's "
            f"{step.clash}. No known sample is alike in both."
            for step in steps
            if step.clash
        )
        return list(dict.fromkeys(notes))

    def as_dict(self) -> dict[str, Any]:
        """As plain data, for JSON. Dates are text."""
        return {
            "class": self.answer,
            "changes": {
                str(name): value if isinstance(value, int | float) else str(value)
                for name, value in self.changes.items()
            },
            "steps": [
                {"name": s.name, "from": s.old, "to": s.new, "unusual_with": s.clash}
                for s in self.steps
            ],
            "alternatives": [way.as_dict() for way in self.alternatives],
        }

    def __repr__(self) -> str:
        steps = " and ".join(f"{s.name} from {s.old} to {s.new}" for s in self.steps)
        return f"<Counterfactual: {steps} gives {class_text(self.answer)}>"
