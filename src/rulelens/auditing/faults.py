"""Where the true labels speak against the network."""

from statistics import NormalDist

import numpy as np

from rulelens.auditing.candidates import winning_parts
from rulelens.meaning.edits import PhraseEdit
from rulelens.report.audit import Contrary, WeakSpot
from rulelens.rules.rule import Rule, wilson_low
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.wording import class_text, clauses
from rulelens.viewing.pool import Pool

# A weak spot has this many times the errors of the other samples.
FAR_MORE = 2
MOST_FINDINGS, MOST_WORDS, FEWEST_TEXTS = 10, 400, 10
# Evidence is tried on so many samples, and must move the scores one way on this share of those that
# it moves.
TRIAL_SAMPLES, LEAST_AGREEMENT = 40, 0.8


def weak_spots(rules: RuleSet, pool: Pool) -> tuple[WeakSpot, ...]:
    wrong, z = pool.observed.classes != pool.labels, _z(len(rules))
    found = []
    for number, rule in enumerate(rules):
        covered = rule.fires(pool.sight.features)
        if covered.any() and not covered.all():
            interval, elsewhere = _interval(wrong[covered], z), float(wrong[~covered].mean())
            share, outcome = float(wrong[covered].mean()), class_text(rules.class_names[rule.label])
            if share >= FAR_MORE * elsewhere and interval[0] > _interval(wrong[~covered], _z(1))[1]:
                found.append(
                    WeakSpot(number, outcome, int(covered.sum()), share, interval, elsewhere)
                )
    return tuple(sorted(found, key=lambda spot: -spot.interval[0])[:MOST_FINDINGS])


def contrary(rules: RuleSet, pool: Pool) -> tuple[Contrary, ...]:
    found = (
        _contrary_words(rules, pool) if pool.lens.route.words else _contrary_conditions(rules, pool)
    )
    return tuple(
        sorted(found, key=lambda item: item.share_with - item.share_without)[:MOST_FINDINGS]
    )


def _contrary_words(rules: RuleSet, pool: Pool) -> list[Contrary]:
    """Words whose removal lowers the score of a class that is rarer among their texts."""
    words, texts = pool.lens.route.words, pool.inputs(slice(None))
    assert words
    singles = [ids for ids, _ in winning_parts(rules, pool)[0].most_common() if len(ids) == 1][
        :MOST_WORDS
    ]
    found, rng = [], np.random.default_rng(0)
    for ids in singles:
        edit = PhraseEdit(words, ids)
        having = edit.has(texts)
        rows = rng.permutation(np.flatnonzero(having))[:TRIAL_SAMPLES]
        if len(rows) >= FEWEST_TEXTS:
            without = pool.lens.network.forward(edit.take(texts[rows], texts[rows], rng))[1]
            gains = _centred(pool.sight.scores[rows] - without)
            text, label = words.phrase([words.vocabulary[ids[0]]]), int(gains.mean(0).argmax())
            found += _opposed(text, label, having, gains[:, label], rules, pool, len(singles))
    return found


def _contrary_conditions(rules: RuleSet, pool: Pool) -> list[Contrary]:
    """Conditions that raise the score of their rule's class, though it is rarer where they hold."""
    features, probe, rng = pool.sight.features, pool.probe(), np.random.default_rng(0)
    tests = {(c.feature, c.op, rule.label): c for rule in reversed(rules) for c in rule.conditions}
    found = []
    for (index, _, label), condition in tests.items():
        having = condition.holds(features[:, index])
        if _rarer(having, label, pool, len(tests)):
            rows, donors = (
                rng.choice(np.flatnonzero(side), TRIAL_SAMPLES) for side in (having, ~having)
            )
            without = probe.moved(rows, np.full(len(rows), index), features[donors, index])
            (clause,) = clauses(Rule(label, (condition,)), rules.feature)
            gains = _centred(pool.sight.scores[rows] - without)[:, label]
            found += _opposed(str(clause), label, having, gains, rules, pool, len(tests))
    return found


def _opposed(
    text: str,
    label: int,
    having: np.ndarray,
    gains: np.ndarray,
    rules: RuleSet,
    pool: Pool,
    tried: int,
) -> list[Contrary]:
    moving = gains[abs(gains) > 1e-3 * abs(gains).max()]
    if (
        4 * len(moving) < len(gains)
        or (moving > 0).mean() < LEAST_AGREEMENT
        or not _rarer(having, label, pool, tried)
    ):
        return []
    own = np.asarray(pool.labels) == label
    shares = float(own[having].mean()), float(own[~having].mean())
    return [Contrary(text, rules.class_names[label], int(having.sum()), *shares)]


def _rarer(having: np.ndarray, label: int, pool: Pool, tried: int) -> bool:
    """Whether the label is surely rarer among these samples, allowing for all that were tried."""
    own = np.asarray(pool.labels) == label
    return bool(
        having.any()
        and not having.all()
        and _interval(own[having], _z(tried))[1] < own[~having].mean()
    )


def _interval(flags: np.ndarray, z: float) -> tuple[float, float]:
    hits, count = int(flags.sum()), len(flags)
    return wilson_low(hits, count, z), 1 - wilson_low(count - hits, count, z)


def _z(tried: int) -> float:
    """Bonferroni's allowance: all the intervals hold together with 95% confidence."""
    return NormalDist().inv_cdf(1 - 0.025 / tried)


def _centred(changes: np.ndarray) -> np.ndarray:
    return changes - changes.mean(1, keepdims=True)
