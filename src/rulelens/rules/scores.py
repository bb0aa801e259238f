"""How well a rule set stands in for its model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any, Literal

import numpy as np

from rulelens.rules.failures import failures
from rulelens.rules.model import Case, Tally
from rulelens.rules.rule import Rule, RuleStats
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scorecard import in_reading_order
from rulelens.runtime.viewable import Viewable

CURVE_POINTS = 14
VALUES_AT_ONCE = 2**23
# Below either, the traced rules tell another story than their parent.
LEAST_PRECISION, LEAST_RECALL = 0.5, 0.25

Basis = Literal["test", "held back", "training", "mixed"]
"""Which samples were scored: new ones, ones set aside from the training set before the search,
ones that the search saw, or a mixture of seen and new ones."""


@dataclass(frozen=True)
class ClassScores(Viewable):
    """The measures among the samples that the model puts in one class. None if there are none."""

    name: str
    rules: int
    samples: int
    fidelity: float | None
    coverage: float | None
    explained: float | None


@dataclass(frozen=True)
class Scores(Viewable):
    """Fractions of `samples`. The accuracies are None without true labels.

    Points are never silent and never conflict, so they have only fidelity and the two accuracies.
    The papers' measures are None for an ELSE too: they let the model answer where no rule fires.
    """

    basis: Basis
    """Which samples were scored: "test", "held back", "training" or "mixed"."""
    samples: int
    fidelity: float
    """The rules alone, never asking the model, give the model's class."""
    coverage: float | None
    """At least one rule fires."""
    explained: float | None
    """A rule fires, and every rule that fires gives the model's class."""
    conflicts: float | None
    """Rules of several classes fire."""
    paper_fidelity: float | None
    """No rule fires, or the model's class is among those that fire."""
    per_class: tuple[ClassScores, ...]
    """The same measures among the samples that the model gives each class."""
    accuracy: float | None = None
    """The rules alone give the true label."""
    network_accuracy: float | None = None
    """The model gives the true label."""
    paper_accuracy: float | None = None
    """The papers' "Rul. Acc. (1)": the model answers wherever paper fidelity counts a sample."""
    paper_accuracy_agreed: float | None = None
    """The papers' "Rul. Acc. (2)": the model's accuracy on the samples that it counts."""
    error: float | None = None
    """For bands: the mean distance, in the output's own units, from the model's output to the
    typical value of the band that the rules give."""
    least_error: float | None = None
    """What that would be if the rules always gave the right band."""
    baseline_error: float | None = None
    """What it would be if one always answered the median output."""

    @property
    def held_out(self) -> bool:
        """Whether the search saw none of these samples."""
        return self.basis in ("test", "held back")

    @property
    def commonest(self) -> ClassScores:
        """The class that the model gives most often."""
        return max(self.per_class, key=lambda own: own.samples)

    @property
    def baseline(self) -> float:
        """The fidelity of always answering that class."""
        return self.commonest.samples / self.samples


@dataclass(frozen=True)
class Point:
    """The scores of the widest `rules` rules alone."""

    rules: int
    fidelity: float
    coverage: float | None

    def __post_init__(self) -> None:
        if self.rules < 1:
            raise ValueError("a point of the curve has no rules")


@dataclass(frozen=True)
class Match(Viewable):
    """The parent fires on `covered` samples, its traced `rules` on `fired`, and `both` on these."""

    rules: int
    covered: int
    fired: int
    both: int

    def __post_init__(self) -> None:
        if not all(0 <= self.both <= count < 2**31 for count in (self.covered, self.fired)):
            raise ValueError("a match's counts contradict each other")

    @property
    def precision(self) -> float | None:
        """How often the parent fires when one of its traced rules does."""
        return self.both / self.fired if self.fired else None

    @property
    def recall(self) -> float | None:
        """How often one of its traced rules fires when the parent does."""
        return self.both / self.covered if self.covered else None

    @property
    def remainder(self) -> int:
        """The parent's samples that no traced rule covers."""
        return self.covered - self.both

    @property
    def expressed(self) -> bool:
        """False where the input cannot express the parent, as far as these samples show."""
        wrong = self.precision is not None and self.precision < LEAST_PRECISION
        narrow = self.recall is not None and self.recall < LEAST_RECALL
        return bool(self.rules) and not wrong and not narrow


@dataclass(frozen=True)
class Quantities:
    """What a regression gives for some samples, and the value that each of its bands stands for."""

    values: np.ndarray
    """NaN where it was not kept."""
    typical: tuple[float, ...]

    def error(self, bands: np.ndarray | None = None) -> float | None:
        """The mean absolute error of answering with these bands, or else with the median."""
        if not (known := np.isfinite(self.values)).any():
            return None
        values = self.values[known]
        guesses = np.median(values) if bands is None else np.take(self.typical, bands[known])
        return float(abs(values - guesses).mean())


@dataclass(frozen=True)
class Observed:
    """Samples as the rules meet them: features, the model's classes and any true labels."""

    features: Any
    """A matrix, or anything that gives one for a slice of rows."""
    classes: np.ndarray
    labels: np.ndarray | None = None
    quantities: Quantities | None = None

    def __len__(self) -> int:
        return len(self.classes)

    def pieces(self, rules: RuleSet) -> Iterator["Observed"]:
        size = max(256, VALUES_AT_ONCE // max(rules.n_features, len(rules.class_names)))
        for start in range(0, len(self), size):
            rows = slice(start, start + size)
            labels = None if self.labels is None else self.labels[rows]
            yield Observed(self.features[rows], self.classes[rows], labels)


def outcomes(rules: RuleSet, features: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """All that scores need of each sample's features, as a row of three numbers.

    They are the class that the rules give, how many classes have a rule that fires, and whether
    the model's class is among those.
    """
    decisions = rules.decide(features)
    among = decisions.fired[np.arange(len(classes)), classes]
    return np.stack([decisions.classes, decisions.fired.sum(1), among], 1, dtype=np.int32)


def score(rules: RuleSet, observed: Observed, basis: Basis) -> Scores:
    parts = [outcomes(rules, piece.features, piece.classes) for piece in observed.pieces(rules)]
    return score_outcomes(rules, replace(observed, features=np.concatenate(parts)), basis)


def score_outcomes(rules: RuleSet, observed: Observed, basis: Basis) -> Scores:
    """For samples whose `outcomes` have taken the place of their features."""
    classes, labels = observed.classes, observed.labels
    (decided, classes_fired), among = observed.features.T[:2], observed.features[:, 2] > 0
    faithful = decided == classes
    covered = classes_fired > 0
    explained = among & (classes_fired == 1)
    counted = among | ~covered

    # Whether a rule fires says nothing of a sum, in which a line may speak against its class.
    firing, silent = rules.start is None, Case.NONE in rules.model.cases

    def share(flags: np.ndarray, applies: bool = True) -> float | None:
        return float(flags.mean()) if applies and len(flags) else None

    n_classes = len(rules.class_names)
    rule_counts = np.bincount([rule.label for rule in rules], minlength=n_classes).tolist()
    totals = [
        np.bincount(classes, flags, n_classes) for flags in (None, faithful, covered, explained)
    ]
    per_class = []
    for name, n_rules, size, *hits in zip(rules.class_names, rule_counts, *totals, strict=True):
        shares = [float(hit / size) if size else None for hit in hits]
        shown = shares if firing else (shares[0], None, None)
        per_class.append(ClassScores(name, n_rules, int(size), *shown))

    scores = Scores(
        basis=basis,
        samples=len(classes),
        fidelity=float(faithful.mean()),
        coverage=share(covered, firing),
        explained=share(explained, firing),
        conflicts=share(classes_fired > 1, firing),
        paper_fidelity=share(counted, silent),
        per_class=tuple(per_class),
    )
    if own := observed.quantities:
        error, least, baseline = own.error(decided), own.error(classes), own.error()
        scores = replace(scores, error=error, least_error=least, baseline_error=baseline)
    if labels is None:
        return scores
    rules_right, network_right = decided == labels, classes == labels
    paper_right = np.where(counted, network_right, rules_right & (classes_fired == 1))
    return replace(
        scores,
        accuracy=share(rules_right),
        network_accuracy=share(network_right),
        paper_accuracy=share(paper_right, silent),
        paper_accuracy_agreed=share(network_right[counted], silent),
    )


def widest_first(rules: RuleSet, count: int | None) -> list[int]:
    """The numbers of the widest rules. Each class's first comes before any class's second.

    Of points, those that move the totals most: a line that nearly always holds is like the start.
    """
    order = list(range(len(rules)))
    if rules.start is not None:
        order.sort(key=lambda number: -_variance(rules[number]))
    firsts = {rules[number].label: number for number in reversed(order)}
    order.sort(key=lambda number: firsts[rules[number].label] != number)
    return sorted(order[:count])


def _variance(line: Rule) -> float:
    return (line.points or 0) ** 2 * line.training.share * (1 - line.training.share)


def curve(rules: RuleSet, observed: Observed, whole: Scores) -> tuple[Point, ...]:
    """What fewer rules would give. `whole` is what all of them do."""
    if not rules:
        return ()
    counts = np.unique(np.geomspace(1, len(rules), CURVE_POINTS).round().astype(int))[:-1].tolist()
    chosen = [widest_first(rules, count) for count in counts]
    tallies = []
    for numbers in chosen:
        model = rules.model.without([rules[at] for at in np.delete(range(len(rules)), numbers)])
        tallies.append(Tally(model.totals([rules[at] for at in numbers])))
    hits = np.zeros((len(counts), 2))
    for piece in observed.pieces(rules):
        for rows, failed in failures(rules, piece.features):
            for hit, numbers, tally in zip(hits, chosen, tallies, strict=True):
                some = failed[numbers]
                hit += (tally.winners(some) == piece.classes[rows]).sum(), (some.min(0) == 0).sum()
    fidelity, coverage = (hits.T / len(observed)).tolist()
    points = map(Point, counts, fidelity, repeat(None) if whole.coverage is None else coverage)
    return (*points, Point(len(rules), whole.fidelity, whole.coverage))


def matches(
    parents: RuleSet, hidden: np.ndarray, traced: RuleSet, features: np.ndarray
) -> tuple[Match, ...]:
    """One for each parent, on samples with these hidden features and traced features."""
    covered, owners = parents.fires(hidden).T, [rule.parent or 0 for rule in traced]
    fired = np.zeros_like(covered)
    for rows, failed in failures(traced, features):
        for owner, own in zip(owners, failed, strict=True):
            fired[owner, rows] |= own == 0
    counts = np.transpose([covered.sum(1), fired.sum(1), (covered & fired).sum(1)]).tolist()
    return tuple(Match(owners.count(at), *own) for at, own in enumerate(counts))


def rule_stats(rules: RuleSet, observed: Observed) -> list[RuleStats]:
    labels = np.array([rule.label for rule in rules])
    against = np.array([(rule.points or 0) < 0 for rule in rules])
    counts = np.zeros((3, len(rules)), np.int64)
    for piece in observed.pieces(rules):
        for rows, failed in failures(rules, piece.features):
            numbers, places = np.divmod(np.flatnonzero(failed == 0), failed.shape[1])
            counts[0] += np.bincount(numbers, minlength=len(rules))
            for count, wanted in zip(counts[1:], (piece.classes, piece.labels), strict=True):
                if wanted is not None:
                    right = (labels[numbers] == wanted[rows][places]) != against[numbers]
                    count += np.bincount(numbers[right], minlength=len(rules))
    return [
        RuleStats(len(observed), support, agreed, None if observed.labels is None else correct)
        for support, agreed, correct in counts.T.tolist()
    ]


def with_stats(rules: RuleSet, training: Observed, held_back: Observed | None = None) -> RuleSet:
    """The rules with their counts, widest first; or, for points, in the order of their page."""
    seen = rule_stats(rules, training)
    unseen = rule_stats(rules, held_back) if held_back else [None] * len(rules)
    counted = [replace(r, training=seen[at], held_out=unseen[at]) for at, r in enumerate(rules)]
    counted.sort(key=lambda rule: -rule.training.support - (rule.held_out or RuleStats()).support)
    return replace(
        rules, rules=tuple(counted if rules.start is None else in_reading_order(counted))
    )


def with_held_out(rules: RuleSet, unseen: Observed) -> RuleSet:
    """The rules in the same order, with their held-out counts taken from other samples."""
    pairs = zip(rules, rule_stats(rules, unseen), strict=True)
    return replace(rules, rules=tuple(replace(rule, held_out=stats) for rule, stats in pairs))
