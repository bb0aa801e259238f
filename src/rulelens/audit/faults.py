"""Where the true labels speak against the network."""

import numpy as np

from rulelens.audit.candidates import shared, winning_parts
from rulelens.audit.edits import PhraseEdit
from rulelens.audit.findings import Contrary, WeakSpot
from rulelens.features.activations import Activations
from rulelens.rules.rate import Rate
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.wording import clauses

# A weak spot has this many times the errors of the other samples.
FAR_MORE = 2
MOST_WORDS = 400
# Evidence is tried on so many samples, and must move the scores one way on this share of those that
# it moves.
TRIAL_SAMPLES, LEAST_AGREEMENT = 40, 0.8


def weak_spots(rules: RuleSet, activations: Activations) -> tuple[WeakSpot, ...]:
    wrong, found = activations.observed.classes != activations.labels, []
    for number, rule in enumerate(rules):
        covered = rule.fires(activations.features)
        errors, others = Rate.of(wrong[covered]), Rate.of(wrong[~covered])
        if errors.share >= FAR_MORE * others.share and errors.exceeds(others, len(rules)):
            outcome = rules.class_names[rule.label]
            found.append(WeakSpot(number, outcome, errors, others, errors.interval(len(rules))))
    return tuple(sorted(found, key=lambda spot: -spot.interval[0]))


def contrary(rules: RuleSet, activations: Activations) -> tuple[Contrary, ...]:
    finder = _contrary_words if activations.extractor.words else _contrary_conditions
    return tuple(
        sorted(finder(rules, activations), key=lambda item: item.share_with - item.share_without)
    )


def _contrary_words(rules: RuleSet, activations: Activations) -> list[Contrary]:
    """Words whose removal lowers the score of a class that is rarer among their texts."""
    words, texts = activations.extractor.words, activations.inputs(slice(None))
    assert words
    singles = [
        ids for ids, _ in winning_parts(rules, activations)[0].most_common() if len(ids) == 1
    ][:MOST_WORDS]
    found, rng = [], np.random.default_rng(0)
    for ids in singles:
        edit = PhraseEdit(words, ids)
        having = edit.has(texts)
        rows = rng.permutation(np.flatnonzero(having))[:TRIAL_SAMPLES]
        if shared(having, activations):
            without = activations.extractor.network.forward(
                edit.take(texts[rows], texts[rows], rng)
            )[1]
            gains = _centred(activations.scores[rows] - without)
            text, label = words.phrase([words.vocabulary[ids[0]]]), int(gains.mean(0).argmax())
            found += _opposed(
                text, label, having, gains[:, label], rules, activations, len(singles)
            )
    return found


def _contrary_conditions(rules: RuleSet, activations: Activations) -> list[Contrary]:
    """Conditions that raise the score of their rule's class, though it is rarer where they hold."""
    features, probe, rng = activations.features, activations.probe(), np.random.default_rng(0)
    tests = {(c.feature, c.op, rule.label): c for rule in reversed(rules) for c in rule.conditions}
    found = []
    for (index, _, label), condition in tests.items():
        having = condition.holds(features[:, index])
        if _rarer(having, label, activations, len(tests)):
            rows = rng.permutation(np.flatnonzero(having))[:TRIAL_SAMPLES]
            donors = rng.choice(np.flatnonzero(~having), len(rows))
            without = probe.moved(rows, np.full(len(rows), index), features[donors, index])
            (clause,) = clauses(Rule(label, (condition,)), rules.feature)
            gains = _centred(activations.scores[rows] - without)[:, label]
            found += _opposed(str(clause), label, having, gains, rules, activations, len(tests))
    return found


def _opposed(
    text: str,
    label: int,
    having: np.ndarray,
    gains: np.ndarray,
    rules: RuleSet,
    activations: Activations,
    tried: int,
) -> list[Contrary]:
    moving = gains[abs(gains) > 1e-3 * abs(gains).max()]
    if (
        4 * len(moving) < len(gains)
        or (moving > 0).mean() < LEAST_AGREEMENT
        or not _rarer(having, label, activations, tried)
    ):
        return []
    raises = Rate(int((moving > 0).sum()), len(gains))
    return [
        Contrary(text, rules.class_names[label], raises, *_labelled(having, label, activations))
    ]


def _rarer(having: np.ndarray, label: int, activations: Activations, tried: int) -> bool:
    """Whether the label is surely rarer among these samples, allowing for all that were tried."""
    inside, outside = _labelled(having, label, activations)
    return (
        outside.exceeds(inside, tried)
        and shared(having, activations)
        and shared(~having, activations)
    )


def _labelled(having: np.ndarray, label: int, activations: Activations) -> tuple[Rate, Rate]:
    own = np.asarray(activations.labels) == label
    return Rate.of(own[having]), Rate.of(own[~having])


def _centred(changes: np.ndarray) -> np.ndarray:
    return changes - changes.mean(1, keepdims=True)
