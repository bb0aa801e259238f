"""Tables and their rows, and the measures of the rows that rulelens fills."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from sklearn.metrics import accuracy_score

import rulelens
from experiments.datasets import Split
from experiments.lab import Lab
from experiments.published import published_mean
from experiments.results import Measures

# Where a paper needed more rules than this, the compact method may have a fifth of their number.
MANY_RULES, SHRINKAGE = 100, 5


@dataclass(frozen=True)
class Subject:
    """A classifier, and the data on which it is explained and tested."""

    model: Any
    split: Split


Measure = Callable[[Lab, int], Measures]
Source = Callable[[Lab, int], Subject]


@dataclass(frozen=True)
class Row:
    name: str
    """As in the paper."""
    measure: Measure
    """Runs one trial or fold."""
    trials: int
    """The paper's number."""
    method: str = ""
    is_network: bool = False
    """As against a baseline."""

    @property
    def key(self) -> str:
        return f"{self.name}, {self.method}" if self.method else self.name


@dataclass(frozen=True)
class Table:
    key: str
    title: str
    rows: list[Row]
    needs: tuple[str, ...] = ()
    """The tables from whose results this one is worked out."""


def network_row(name: str, source: Source, trials: int) -> Row:
    def measure(lab: Lab, trial: int) -> Measures:
        subject = source(lab, trial)
        model, split = subject.model, subject.split
        return {
            "train": model.outcome.training_accuracy,
            "test": accuracy_score(split.y_test, model.predict(split.x_test)),
        }

    return Row(name, measure, trials, is_network=True)


def rule_rows(table: str, name: str, source: Source, trials: int) -> list[Row]:
    """One model, explained by the papers' method and by the compact one."""
    budget = rule_budget(table, name)
    return [
        Row(name, partial(_explain, source, method="dimlp"), trials, "dimlp", is_network=True),
        Row(name, partial(_explain, source, max_rules=budget), trials, "compact", is_network=True),
    ]


def rule_budget(table: str, name: str) -> int | None:
    published = published_mean(table, name, "rules") or 0
    return int(published / SHRINKAGE) if published > MANY_RULES else None


def discretised(source: Source, **staircase: Any) -> Source:
    def subject(lab: Lab, trial: int) -> Subject:
        plain = source(lab, trial)
        model = rulelens.discretise(plain.model, plain.split.x_train, **staircase)
        return Subject(model, plain.split)

    return subject


def _explain(source: Source, lab: Lab, trial: int, **options: Any) -> Measures:
    subject = source(lab, trial)
    split = subject.split
    found = rulelens.extract(
        subject.model, split.x_train, labels=split.y_train, seed=trial, **options
    )
    scores = found.evaluate(split.x_test, split.y_test)
    conditions = sum(len(rule.conditions) for rule in found.rules)
    # The compact method scores itself on held-back samples only.
    seen = {"train": found.scores.network_accuracy} if found.scores.basis == "training" else {}
    return seen | {
        "test": scores.network_accuracy,
        "paper_fidelity": scores.paper_fidelity,
        "rules_1": scores.paper_accuracy,
        "rules_2": scores.paper_accuracy_agreed,
        "rules": len(found.rules),
        "conditions": conditions / len(found.rules),
        "all_conditions": conditions,
        "fidelity": scores.fidelity,
        "explained": scores.explained,
        "coverage": scores.coverage,
        "samples": scores.samples,
    }
