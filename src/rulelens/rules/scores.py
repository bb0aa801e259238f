"""How well a rule set stands in for its network."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from rulelens.rules.rule import RuleStats
from rulelens.rules.ruleset import RuleSet

CURVE_POINTS = 14

Basis = Literal["test", "held back", "training", "mixed"]
"""Which samples were scored: new ones, ones set aside from the training set before the search,
ones that the search saw, or a mixture of seen and new ones."""


@dataclass(frozen=True)
class ClassScores:
    """The measures among the samples that the network puts in one class. None if there are none."""

    name: str
    rules: int
    samples: int
    fidelity: float | None
    coverage: float | None
    explained: float | None


@dataclass(frozen=True)
class Scores:
    """Fractions of `samples`. The accuracies are None without true labels."""

    basis: Basis
    samples: int
    fidelity: float
    """The rules alone, never asking the network, give the network's class."""
    coverage: float
    """At least one rule fires."""
    explained: float
    """A rule fires, and every rule that fires gives the network's class."""
    conflicts: float
    """Rules of several classes fire."""
    paper_fidelity: float
    """No rule fires, or the network's class is among those that fire."""
    per_class: tuple[ClassScores, ...]
    accuracy: float | None = None
    """The rules alone give the true label."""
    network_accuracy: float | None = None
    paper_accuracy: float | None = None
    """The papers' "Rul. Acc. (1)": the network answers wherever paper fidelity counts a sample."""
    paper_accuracy_agreed: float | None = None
    """The papers' "Rul. Acc. (2)": the network's accuracy on the samples that it counts."""

    @property
    def held_out(self) -> bool:
        """Whether the search saw none of these samples."""
        return self.basis in ("test", "held back")


@dataclass(frozen=True)
class Point:
    """The scores of the widest `rules` rules alone."""

    rules: int
    fidelity: float
    coverage: float

    def __post_init__(self) -> None:
        if self.rules < 1:
            raise ValueError("a point of the curve has no rules")


@dataclass(frozen=True)
class Observed:
    """Samples as the rules meet them: features, the network's classes and any true labels."""

    features: np.ndarray
    classes: np.ndarray
    labels: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.classes)


def score(rules: RuleSet, observed: Observed, basis: Basis) -> Scores:
    classes, labels = observed.classes, observed.labels
    decisions = rules.decide(observed.features)
    classes_fired = decisions.fired.sum(1)
    among = decisions.fired[np.arange(len(classes)), classes]
    faithful = decisions.classes == classes
    covered = classes_fired > 0
    explained = among & (classes_fired == 1)
    counted = among | ~covered

    rule_counts = np.bincount([rule.label for rule in rules], minlength=len(rules.class_names))
    per_class = []
    for label, name in enumerate(rules.class_names):
        own = classes == label
        shares = (_share(measure[own]) for measure in (faithful, covered, explained))
        per_class.append(ClassScores(name, int(rule_counts[label]), int(own.sum()), *shares))

    scores = Scores(
        basis=basis,
        samples=len(classes),
        fidelity=float(faithful.mean()),
        coverage=float(covered.mean()),
        explained=float(explained.mean()),
        conflicts=float((classes_fired > 1).mean()),
        paper_fidelity=float(counted.mean()),
        per_class=tuple(per_class),
    )
    if labels is None:
        return scores
    rules_right, network_right = decisions.classes == labels, classes == labels
    return replace(
        scores,
        accuracy=_share(rules_right),
        network_accuracy=_share(network_right),
        paper_accuracy=_share(np.where(counted, network_right, rules_right & (classes_fired == 1))),
        paper_accuracy_agreed=_share(network_right[counted]),
    )


def widest_first(rules: RuleSet, count: int | None) -> list[int]:
    """The numbers of the widest rules. Each class's first comes before any class's second."""
    firsts = {rule.label: number for number, rule in reversed(list(enumerate(rules)))}
    order = sorted(range(len(rules)), key=lambda number: firsts[rules[number].label] != number)
    return sorted(order[:count])


def curve(rules: RuleSet, observed: Observed, whole: Scores) -> tuple[Point, ...]:
    """What fewer rules would give. `whole` is what all of them do."""
    points = []
    for count in np.unique(np.geomspace(1, len(rules), CURVE_POINTS).round().astype(int))[
        :-1
    ].tolist():
        decisions = replace(
            rules, rules=tuple(rules[at] for at in widest_first(rules, count))
        ).decide(observed.features)
        fidelity, coverage = (
            (decisions.classes == observed.classes).mean(),
            decisions.fired.any(1).mean(),
        )
        points.append(Point(count, float(fidelity), float(coverage)))
    return (*points, Point(len(rules), whole.fidelity, whole.coverage))


def firing_rows(rules: RuleSet, features: np.ndarray) -> Iterator[np.ndarray]:
    """For each rule, the rows on which it fires."""
    tested = rules.tested
    columns = dict(zip(tested, features.take(tested, axis=1).T.copy(), strict=True))
    for rule in rules:
        rows = np.arange(len(features))
        for at, condition in enumerate(rule.conditions):
            values = columns[condition.feature]
            rows = rows[condition.holds(values[rows] if at else values)]
        yield rows


def rule_stats(rules: RuleSet, observed: Observed) -> list[RuleStats]:
    stats = []
    for rule, rows in zip(rules, firing_rows(rules, observed.features), strict=True):
        agreed = int((observed.classes[rows] == rule.label).sum())
        labels = observed.labels
        correct = None if labels is None else int((labels[rows] == rule.label).sum())
        stats.append(RuleStats(len(observed), len(rows), agreed, correct))
    return stats


def with_stats(rules: RuleSet, training: Observed, held_back: Observed | None = None) -> RuleSet:
    """The rules with their counts, widest first."""
    seen = rule_stats(rules, training)
    unseen = rule_stats(rules, held_back) if held_back else [None] * len(rules)
    counted = [
        replace(rule, training=on_seen, held_out=on_unseen)
        for rule, on_seen, on_unseen in zip(rules, seen, unseen, strict=True)
    ]
    counted.sort(key=lambda rule: -rule.training.support - (rule.held_out or RuleStats()).support)
    return replace(rules, rules=tuple(counted))


def with_held_out(rules: RuleSet, unseen: Observed) -> RuleSet:
    """The rules in the same order, with their held-out counts taken from other samples."""
    pairs = zip(rules, rule_stats(rules, unseen), strict=True)
    return replace(rules, rules=tuple(replace(rule, held_out=stats) for rule, stats in pairs))


def _share(flags: np.ndarray) -> float | None:
    return float(flags.mean()) if len(flags) else None
