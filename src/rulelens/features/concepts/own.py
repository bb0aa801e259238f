"""The user's own concepts, learned as directions from examples, a function or annotations."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rulelens.data.samples import Samples, spread
from rulelens.errors import DataError, OptionError, RulelensError
from rulelens.features.concepts.dictionary import (
    Dictionary,
    Direction,
    Pooling,
    Positions,
    normalised,
    packed,
)
from rulelens.features.concepts.space import Concepts
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.shards import shards_of
from rulelens.rules.concept import Learned
from rulelens.runtime.foreign import reported_as, to_numpy
from rulelens.runtime.privacy import FEWEST_SHARING, is_shared
from rulelens.runtime.workers import Workers

MOST_CONCEPTS = 100
# Samples with a concept, and without. Each costs a run of the model, and more hardly help.
MOST_ON_A_SIDE = 100
MOST_ASKED = 5000
# As many as there are examples at least, so that each fold has one.
FOLDS = FEWEST_SHARING
# The ridge penalty, as a share of the vectors' summed variance for each sample.
PENALTY = 0.01
REFITS = 2


def own_concepts(
    concepts: Mapping[str, Any], space: Concepts, extractor: FeatureExtractor, samples: Samples,
    usual: Positions, rng: np.random.Generator, workers: Workers,
) -> list[Direction]:  # fmt: skip
    """`usual` are some of the samples, which examples are told from."""
    if len(concepts) > MOST_CONCEPTS:
        raise OptionError(f"concepts lists {len(concepts):,}, and the limit is {MOST_CONCEPTS}.")
    found = []
    for name, given in concepts.items():
        title = f"Learning {name!r}"
        if (numbers := _numbers(name, given, space, samples)) is not None:
            sides = [np.sort(rng.permutation(own)[:MOST_ON_A_SIDE]) for own in _sides(numbers)]
            having, lacking = map(len, sides)
            _require_enough(name, having, "have it")
            _require_enough(name, lacking, "lack it")
            positions = space.surveyed(extractor, samples, np.concatenate(sides), workers, title)[0]
        else:
            reader, examples = _examples(name, given, extractor)
            having = len(rows := spread(len(examples), MOST_ON_A_SIDE))
            shown = space.surveyed(reader, examples, rows, workers, title)[0]
            others = usual[spread(len(usual), 2 * MOST_ON_A_SIDE)]
            positions = Positions.joined([shown, others])
        found.append(learn(name, positions, np.arange(len(positions)) < having, space.dictionary))
    return found


def learn(
    name: str, positions: Positions, has: np.ndarray, dictionary: Dictionary, copies: bool = False
) -> Direction:
    """The direction that tells the samples apart: all over, or at one place in each.

    `copies` keeps equal ones, for what is no private sample, such as the user's own phrases.
    """
    from sklearn.metrics import roc_auc_score

    # Copies on both sides of a fold would flatter the score, and are one sample for privacy.
    sums = np.einsum("spw,sp->sw", positions.vectors[..., :8], positions.mask).round(3)
    distinct = np.sort(np.unique(np.c_[sums, has], axis=0, return_index=True)[1])
    distinct = np.arange(len(has)) if copies else distinct
    units, has = dictionary.units(positions.vectors[distinct]), has[distinct]
    centred = Positions(units, positions.mask[distinct])
    _require_enough(name, has.sum(), "have it")
    _require_enough(name, (~has).sum(), "lack it")
    folds = np.where(has, np.cumsum(has), np.cumsum(~has)) % FOLDS

    def tried(pooling: Pooling) -> float:
        areas = []
        for held in folds == np.arange(FOLDS)[:, None]:
            vector = _fitted(centred[~held], has[~held], pooling)
            areas.append(roc_auc_score(has[held], _pooled(centred[held], vector, pooling) @ vector))
        return float(np.mean(areas))

    areas: dict[Pooling, float] = {"mean": tried("mean"), "peak": tried("peak")}
    pooling = max(areas, key=areas.__getitem__)
    learned = Learned(name, round(areas[pooling], 3), int(has.sum()), int((~has).sum()))
    return Direction(packed(_fitted(centred, has, pooling)), pooling, learned=learned)


def _fitted(centred: Positions, has: np.ndarray, pooling: Pooling) -> np.ndarray:
    """For a peak, each fit is on the positions that matched the one before best."""
    from sklearn.linear_model import RidgeClassifier

    vector = None
    for _ in range(1 + REFITS * (pooling == "peak")):
        rows = _pooled(centred, vector, pooling)
        penalty = max(PENALTY * len(rows) * float(rows.var(0).sum()), 1e-12)
        ridge = RidgeClassifier(penalty, class_weight="balanced").fit(rows, has)
        vector = normalised(ridge.coef_.ravel())
    assert vector is not None
    return vector


def _pooled(centred: Positions, vector: np.ndarray | None, pooling: Pooling) -> np.ndarray:
    """One vector for each sample: the mean, or that of the position which matches best."""
    if vector is None or pooling == "mean":
        weights = centred.mask / centred.mask.sum(1, keepdims=True, dtype=np.float32).clip(1)
        return (weights[:, None] @ centred.vectors)[:, 0]
    best = np.where(centred.mask, centred.vectors @ vector, -np.inf).argmax(1)
    return centred.vectors[np.arange(len(best)), best]


def _numbers(name: str, given: Any, space: Concepts, samples: Samples) -> np.ndarray | None:
    """A number for each sample, or NaN where none is known. None for example samples."""
    if callable(given):
        return _asked(name, given, space, samples)
    if (numbers := _column(given)) is not None and len(numbers) != len(samples):
        raise DataError(
            f"Concept {name!r} has {len(numbers):,} annotations for {len(samples):,} samples. "
            "Give one for each sample, in their order, with NaN where it is not known."
        )
    return numbers


def _column(given: Any) -> np.ndarray | None:
    import pandas as pd

    if not isinstance(given, list | tuple) and getattr(given, "ndim", None) != 1:
        return None
    cells = pd.Series(given.tolist() if hasattr(given, "tolist") else given, dtype=object)
    kinds = ("boolean", "integer", "floating", "mixed-integer-float")
    if pd.api.types.infer_dtype(cells.dropna()) not in kinds:
        return None
    return cells.to_numpy(float, na_value=np.nan)


def _asked(
    name: str, function: Callable[[Any], Any], space: Concepts, samples: Samples
) -> np.ndarray:
    numbers = np.full(len(samples), np.nan)
    for shard in shards_of(samples, spread(len(samples), MOST_ASKED)):
        batch = space.as_given(np.array(shard.samples[:]))
        with reported_as(OptionError, f"The function for concept {name!r} fails"):
            answers = to_numpy(function(batch)).astype(float)
        if answers.size != len(shard.rows):
            raise OptionError(
                f"The function for concept {name!r} must give one number for each sample, but "
                f"gave shape {answers.shape} for {len(shard.rows):,}."
            )
        numbers[shard.rows] = answers.ravel()
    return numbers


def _sides(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows above the median, and the other known ones.

    >>> [side.tolist() for side in _sides(np.array([1, 1, 0, np.nan, 1]))]
    [[0, 1, 4], [2]]
    """
    known = np.flatnonzero(np.isfinite(numbers))
    values = numbers[known]
    middle = np.median(values) if len(known) else 0
    has = values > middle if (values > middle).any() else (values == middle) & (middle != 0)
    return known[has], known[~has]


def _examples(
    name: str, given: Any, extractor: FeatureExtractor
) -> tuple[FeatureExtractor, Samples]:
    try:
        reader, examples = extractor.read(given)
        reader.conform(examples[:1])
    except RulelensError as error:
        raise DataError(f"The examples of concept {name!r} cannot be read: {error}") from error
    return reader, examples


def _require_enough(name: str, count: int, that: str) -> None:
    if not is_shared(count):
        raise DataError(
            f"Concept {name!r} needs at least {FEWEST_SHARING} different samples that {that}, "
            f"and has {count}. Give more, or leave it out."
        )
