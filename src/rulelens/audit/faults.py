"""Where the true labels speak against the model."""

from collections.abc import Iterator

import numpy as np

from rulelens.audit.findings import Contrary, WeakSpot
from rulelens.audit.slicing import affordable, beyond_luck, first_half, slices, worded
from rulelens.data.samples import spread
from rulelens.features.activations import Activations, first_of_their_kind
from rulelens.modalities.edits import Mark
from rulelens.rules.rate import Rate
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.wording import clauses

# A weak spot has this many times the errors of the other samples.
FAR_MORE = 2
# Evidence is tried on so many samples, and must move the scores one way on this share of those that
# it moves.
TRIAL_SAMPLES, LEAST_AGREEMENT = 40, 0.8

# Some evidence in words, a class, the samples that have it, and what it adds to that class's score.
Suspect = tuple[str, int, np.ndarray, np.ndarray]


def weak_spots(rules: RuleSet, activations: Activations) -> tuple[WeakSpot, ...]:
    """Slices of the errors in each half of the samples that hold in the other half.

    If there is none, one slice of all the samples will do that is clearer than luck makes them.
    """
    features, space = activations.features, activations.extractor.space
    wrong, half = activations.classes != activations.labels, first_half(activations)
    candidates: list[tuple[int, Rule, np.ndarray]] = []
    for side in (half, ~half):
        rows = np.flatnonzero(side)[spread(int(side.sum()), affordable(activations))]
        found = slices(space, features[rows], wrong[rows], least_rate=_least_rate(wrong[rows]))
        candidates += [(turn, rule, ~side) for turn, rule in enumerate(found)]

    # Copies of one sample are one piece of evidence.
    single = first_of_their_kind(activations.identities)
    left, kept, tried = np.ones(len(wrong), bool), [], len(candidates)
    for _, rule, unseen in sorted(candidates, key=lambda own: (own[0], own[1].size)):
        inside, judges = rule.fires(features), unseen & single
        errors, others = (Rate.of(wrong[judges & left & own]) for own in (inside, ~inside))
        if errors.share < FAR_MORE * others.share or not errors.exceeds(others, tried):
            continue
        # What the other half finds of the same slice differs from it only at the edges.
        fresh = 2 * (wrong & inside & left).sum() > (wrong & inside).sum()
        if fresh and activations.shared(inside):
            kept.append((rule, inside, Rate.of(wrong[judges & inside])))
            left &= ~inside
    once = wrong[single]
    if not kept and (whole := beyond_luck(space, features[single], once, _least_rate(once))):
        inside = whole.fires(features)
        far_more = Rate.of(wrong[inside]).share >= FAR_MORE * Rate.of(wrong[~inside]).share
        kept += [(whole, inside, Rate())] * (far_more and activations.shared(inside))
    texts = worded([rule for rule, *_ in kept], rules, activations)
    return tuple(
        WeakSpot(
            text, rule.conditions, Rate.of(wrong[inside]), Rate.of(wrong[~inside]), confirmed,
            confirmed.interval(max(tried, 1)), *_mistake(rules, activations, wrong & inside),
        )
        for text, (rule, inside, confirmed) in zip(texts, kept, strict=True)
    )  # fmt: skip


def _least_rate(wrong: np.ndarray) -> float:
    """Below it, no slice can have far more errors than the rest."""
    return FAR_MORE * (share := Rate.of(wrong).share) / (1 + share)


def _mistake(rules: RuleSet, activations: Activations, rows: np.ndarray) -> tuple[str, str, Rate]:
    """The commonest answer and label among some errors."""
    pairs = np.c_[activations.classes[rows], np.asarray(activations.labels)[rows]]
    kinds, counts = np.unique(pairs, axis=0, return_counts=True)
    answer, label = (rules.class_names[at] for at in kinds[counts.argmax()])
    return answer, label, Rate(int(counts.max()), len(pairs))


def contrary(rules: RuleSet, whole: Activations, few: Activations) -> tuple[Contrary, ...]:
    """Evidence that raises the score of a class which is rarer among the samples that have it."""
    marks = few.extractor.modality.editor.evidence(rules, few)
    activations, found = whole if marks is None else few, []
    suspects = _conditions(rules, whole) if marks is None else _marks(marks, few)
    for text, label, having, gains in suspects:
        moving = gains[abs(gains) > 1e-3 * abs(gains).max()]
        if 4 * len(moving) >= len(gains) and (moving > 0).mean() >= LEAST_AGREEMENT:
            raises = Rate(int((moving > 0).sum()), len(gains))
            labelled = _labelled(having, label, activations)
            found.append(Contrary(text, rules.class_names[label], raises, *labelled))
    return tuple(sorted(found, key=lambda item: item.share_with - item.share_without))


def _marks(marks: list[Mark], activations: Activations) -> Iterator[Suspect]:
    samples, rng = activations.inputs(slice(None)), np.random.default_rng(0)
    for mark in marks:
        having = mark.has(samples)
        rows = rng.permutation(np.flatnonzero(having))[:TRIAL_SAMPLES]
        if activations.shared(having):
            own = samples[rows]
            without = activations.extractor.network.forward(mark.take(own, own, rng))[1]
            gains = _centred(activations.scores[rows] - without)
            if _rarer(having, label := int(gains.mean(0).argmax()), activations, len(marks)):
                yield mark.text, label, having, gains[:, label]


def _conditions(rules: RuleSet, activations: Activations) -> Iterator[Suspect]:
    features, probe, rng = activations.features, activations.probe(), np.random.default_rng(0)
    tests = {(c.feature, c.op, rule.label): c for rule in reversed(rules) for c in rule.conditions}
    for (index, _, label), condition in tests.items():
        having = condition.holds(features[:, index])
        if _rarer(having, label, activations, len(tests)):
            rows = rng.permutation(np.flatnonzero(having))[:TRIAL_SAMPLES]
            donors = rng.choice(np.flatnonzero(~having), len(rows))
            without = probe.moved(rows, np.full(len(rows), index), features[donors, index])
            (clause,) = clauses(Rule(label, (condition,)), rules.feature)
            yield str(clause), label, having, _centred(activations.scores[rows] - without)[:, label]


def _rarer(having: np.ndarray, label: int, activations: Activations, tried: int) -> bool:
    """Whether the label is surely rarer among these samples, allowing for all that were tried."""
    inside, outside = _labelled(having, label, activations)
    return outside.exceeds(inside, tried) and all(map(activations.shared, (having, ~having)))


def _labelled(having: np.ndarray, label: int, activations: Activations) -> tuple[Rate, Rate]:
    own = np.asarray(activations.labels) == label
    return Rate.of(own[having]), Rate.of(own[~having])


def _centred(changes: np.ndarray) -> np.ndarray:
    return changes - changes.mean(1, keepdims=True)
