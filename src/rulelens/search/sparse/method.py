"""The search for a long list of features with points, and for the few that other methods get."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from rulelens.options import Options
from rulelens.rules.condition import Condition
from rulelens.rules.model import Points
from rulelens.rules.rule import Rule
from rulelens.runtime.deadline import NEVER, Deadline, in_time
from rulelens.runtime.progress import task
from rulelens.search.choosing import ERROR_FLOOR, VALIDATION_SHARE
from rulelens.search.points.targets import log_odds, soften
from rulelens.search.problem import Found, Problem, stratified_mask
from rulelens.search.sparse.effects import LEAST_Z, SURE_Z, contrasts, effects
from rulelens.search.sparse.weights import Rows, Weights, calibrated_chances

HALF = 0.5
# The sizes that are tried. The thousand words of two classes fill a page.
LADDER, MOST_FOR_A_CLASS = (4000, 2000, 1000, 500, 250, 120, 60, 30, 15, 8, 4), 500
# A word is read faster than a line, so twice the words need remove only 3% of the errors.
SIZE_EXPONENT = 0.045
# A copy counts this much of a real row, since the rules are judged on real ones.
COPY_MASS = 0.5
# A value for each row and class stays within so many cells.
MOST_CELLS = 2**22
# Methods that need a full matrix get so many features, of so many rows.
MOST_DENSE, MOST_DENSE_ROWS = 300, 40_000
# Where points need more words than this, IF-THEN rules would need many times as many.
MOST_FOR_RULES = 40
# Words that miss more answers than the second share are not all that the model heeds, even where
# the texts are too few for a test to show it.
NEGLIGIBLE, MANY_ERRORS = 0.005, 0.1
# Effects under each of these many standard errors are dropped unless, together, they gain so many.
BARS, GAIN_Z = (SURE_Z, 3.0, 2.25, LEAST_Z), 2.0
# Rules are fitted freely, so each condition is taken to get so many samples right by chance.
LUCK_OF_A_CONDITION = 0.5


@dataclass(frozen=True)
class Measured:
    """A problem's rows with their targets, and what the features do to the model."""

    rows: Rows
    classes: np.ndarray
    sources: np.ndarray
    real: np.ndarray
    effects: np.ndarray
    z: np.ndarray
    """The size of each effect, in standard errors."""

    @staticmethod
    def of(problem: Problem, seed: int) -> "Measured":
        assert problem.scores is not None and problem.sources is not None
        sources = problem.sources
        real, odds = sources == np.arange(len(sources)), contrasts(problem.scores)
        targets = np.eye(problem.n_classes, dtype=np.float32)[problem.classes]
        soften(targets.T, log_odds(problem.scores), problem.classes)
        targets = targets[:, -odds.shape[1] :]
        features = problem.features.matrix.astype(np.float32)  # type: ignore[attr-defined]
        # Without copies, nothing tells an effect from a coincidence.
        tried, families = (real, 0 * sources) if real.all() else (~real, sources)
        found = effects(features[tried], odds[tried], families[tried])
        rng = np.random.default_rng([seed, 11])
        kept = np.flatnonzero(rng.random(len(real)) * targets.size < MOST_CELLS)
        masses = np.where(real, 1, COPY_MASS).astype(np.float32)
        rows = Rows(features, np.ascontiguousarray(targets), masses).only(kept)
        own = Measured(rows, problem.classes[kept], sources[kept], real[kept], *found)
        # A model that heeds a few words needs no others, whatever room there is.
        for z, lower in in_time(pairwise(BARS if 0 < own.sure.sum() <= MOST_DENSE else ())):
            if not own.gains_below(z, lower):
                return replace(own, effects=own.effects * (own.z > z))
        return own

    @property
    def sure(self) -> np.ndarray:
        return self.z > SURE_Z

    def gains_below(self, z: float, lower: float) -> bool:
        """Whether the effects under `z` foretell what the others get wrong, by a score test.

        The real rows had no part in measuring them, so effects that are chance fail it. Those
        over `lower` are also tested alone, lest one true word drown among many.
        """
        weights = Weights.of(self.effects * (self.z > z), self.rows).fitted(self.rows)
        rows = self.rows.only(np.flatnonzero(self.real))
        wrong = (weights.classes(rows.features) != self.classes[self.real]).mean()
        if not NEGLIGIBLE < wrong <= MANY_ERRORS:
            return bool(wrong > MANY_ERRORS)
        errors = rows.targets - calibrated_chances(rows, weights.totals(rows.features))
        weak = self.effects * (self.z <= z)
        gains = ((errors * (rows.features @ own)).sum(1) for own in (weak, weak * (self.z > lower)))
        return any(own.sum() > GAIN_Z * own.std() * len(own) ** 0.5 for own in gains)

    @property
    def sizes(self) -> tuple[int, ...]:
        most = MOST_FOR_A_CLASS * max(self.effects.shape[1], 2)
        return tuple(size for size in LADDER if size <= most)

    def best_size(self, seed: int) -> int:
        """By the fidelity of each size, on real rows that its weights were not fitted to."""
        lots = np.random.default_rng([seed, 10]).random(self.sources.max() + 1)
        aside = lots[self.sources] < VALIDATION_SHARE
        judged = np.flatnonzero(aside & self.real if (aside & self.real).any() else self.real)
        fitting, features = self.rows.only(np.flatnonzero(~aside)), self.rows.features[judged]
        weights, found = Weights.of(self.effects, fitting), {}
        for size in in_time(self.sizes):
            weights = weights.shrunk(size, fitting, refitting=False)
            found[size] = float((weights.classes(features) == self.classes[judged]).mean())
        return min(found, key=lambda at: (1 - found[at] + ERROR_FLOOR) * at**SIZE_EXPONENT)

    def suits_rules(self, listed: Found, options: Options) -> bool:
        """Whether the model heeds few words. A list that a size has cut short does not show it."""
        if listed.size > MOST_FOR_RULES:
            return False
        return not options.size or self.best_size(options.seed) <= MOST_FOR_RULES

    def cost(self, found: Found) -> float:
        """Errors and size in one figure, to compare short pages by."""
        rows = slice(None, None, len(self.classes) // MOST_DENSE_ROWS + 1)
        tested = sorted({own.feature for rule in found.rules for own in rule.conditions})
        matrix = self.rows.features[rows][:, tested].toarray()
        numbers = {feature: at for at, feature in enumerate(tested)}
        own = renumbered(replace(found, alternatives=()), numbers)
        errors = (own.model.predict(own.rules, matrix) != self.classes[rows]).mean()
        if not isinstance(found.model, Points):
            errors += LUCK_OF_A_CONDITION * found.size / self.real.sum()
        return (errors + ERROR_FLOOR) * max(found.size, 1) ** SIZE_EXPONENT


def listed_points(
    measured: Measured, options: Options, page: bool, deadline: Deadline = NEVER
) -> Found:
    """Points for single features. A `page` also gets the lists of half and of double the size."""
    with task("Weighing the words"):
        size = options.size or measured.best_size(options.seed)
        size, rows = min(size, options.max_rules or size), measured.rows
        weights, found = Weights.of(measured.effects, rows).fitted(rows), {}
        for limit in filter(None, [2 * size, size, size // 2] if page else [size]):
            if limit == size or not deadline.passed:
                weights = weights.shrunk(limit, rows, refitting=not deadline.passed)
                found[limit] = _found(weights.whole(rows), replace(options, size=limit))
    own = found.pop(size)
    others = [found[at] for at in sorted(found) if (found[at].size - own.size) * (at - size) > 0]
    return replace(own, alternatives=tuple(others))


def strongest(problem: Problem, measured: Measured, options: Options) -> tuple[Problem, np.ndarray]:
    """The problem on a full matrix of the features that matter most, and which those are."""
    assert problem.scores is not None and problem.sources is not None
    sure = measured.effects * measured.sure if measured.sure.any() else measured.effects
    weights = Weights.of(sure, measured.rows).fitted(measured.rows)
    columns = np.unique(weights.shrunk(MOST_DENSE, measured.rows, refitting=False).features)
    count, rng = len(problem.classes), np.random.default_rng([options.seed, 12])
    rows = stratified_mask(problem.classes, min(1, MOST_DENSE_ROWS / count), rng)
    if options.method == "dimlp":
        rows = np.equal(problem.sources, np.arange(count))
    features = problem.features[np.flatnonzero(rows)][:, columns].astype(np.float32)
    return Problem(features, problem.classes[rows], raw=False, scores=problem.scores[rows]), columns


def renumbered(found: Found, columns: Any) -> Found:
    """`columns` gives each feature's new number."""

    def test(own: Condition) -> Condition:
        return Condition(int(columns[own.feature]), own.op, HALF)

    rules = [replace(own, conditions=tuple(map(test, own.conditions))) for own in found.rules]
    others = tuple(renumbered(own, columns) for own in found.alternatives)
    return replace(found, rules=rules, alternatives=others)


def _found(weights: Weights, options: Options) -> Found:
    alone = len(weights.start) == 1
    rules = [
        Rule(int(label) + alone, (Condition(int(feature), ">=", HALF),), points=int(points))
        for feature, label, points in zip(
            weights.features, weights.labels, weights.values, strict=True
        )
    ]
    start = (0,) * alone + tuple(map(int, weights.start))
    return Found(rules, Points(start), replace(options, method="points"))
