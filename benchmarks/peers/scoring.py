"""The one scorer of every tool's rules. It shares no code with rulelens."""

import operator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.metrics import accuracy_score

COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
# As in rulelens's own vote.
NEAR_MISS = 1 / 3

Samples = tuple[np.ndarray, np.ndarray]
"""Features, and the network's classes."""


class Condition(NamedTuple):
    feature: int
    op: str
    threshold: float


class Rule(NamedTuple):
    label: int
    conditions: tuple[Condition, ...]


@dataclass(frozen=True)
class Found:
    """What a tool hands in."""

    rules: list[Rule]
    answers: np.ndarray | None = None
    """Its classes for the test samples, if it can answer without the network. They count only
    where its rules conflict or are silent."""
    training_seconds: float | None = None
    """Of a stand-in network, where the tool needs one."""


def score(found: Found, train: Samples, test: Samples, labels: np.ndarray) -> dict[str, float]:
    (features, classes), rules = test, found.rules
    n_classes = 1 + max(train[1].max(), classes.max(), *(rule.label for rule in rules))
    failed = failures(rules, features)
    fired = _by_class(rules, failed == 0, n_classes) > 0
    classes_fired, among = fired.sum(0), fired[classes, np.arange(len(classes))]

    offered = [found.answers] if found.answers is not None else _lent(rules, train, failed, fired)
    settled = [np.where(classes_fired == 1, fired.argmax(0), answers) for answers in offered]
    answers = max(settled, key=lambda answers: (answers == classes).sum())
    return {
        "rules": len(rules),
        "conditions": sum(len(rule.conditions) for rule in rules) / max(len(rules), 1),
        "fidelity": accuracy_score(classes, answers),
        "coverage": float(np.mean(classes_fired > 0)),
        "explained": float(np.mean(among & (classes_fired == 1))),
        "paper_fidelity": float(np.mean(among | (classes_fired == 0))),
        "accuracy": accuracy_score(labels, answers),
    }


def failures(rules: list[Rule], features: np.ndarray) -> np.ndarray:
    """For each rule and sample, the number of conditions that do not hold."""
    # In float32, a threshold halfway between two neighbouring values would round onto one.
    columns = np.ascontiguousarray(features.T, np.float64)
    failed = np.zeros((len(rules), len(features)), np.int16)
    for counts, rule in zip(failed, rules, strict=True):
        for feature, op, threshold in rule.conditions:
            counts += ~COMPARISONS[op](columns[feature], threshold)
    return failed


def _lent(
    rules: list[Rule], train: Samples, failed: np.ndarray, fired: np.ndarray
) -> list[np.ndarray]:
    """Two ways to answer, for a tool that would ask the network. It gets the better one."""
    n_classes, silent = len(fired), ~fired.any(0)
    support = (failures(rules, train[0]) == 0).sum(1).clip(1)[:, None]
    near = _by_class(rules, np.sqrt(support) * NEAR_MISS**failed, n_classes) * (fired | silent)
    firing = _by_class(rules, support * (failed == 0), n_classes)
    return [near.argmax(0), np.where(silent, np.bincount(train[1]).argmax(), firing.argmax(0))]


def _by_class(rules: list[Rule], votes: np.ndarray, n_classes: int) -> np.ndarray:
    totals = np.zeros((n_classes, votes.shape[1]))
    for rule, vote in zip(rules, votes, strict=True):
        totals[rule.label] += vote
    return totals
