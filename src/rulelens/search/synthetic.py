"""Further samples, made from real ones and classified by the network.

With a few thousand samples, a search fits their accidents. The best further ones are new inputs.
Where there are none, or they cost too much, the head alone classifies mixtures of features.
"""

from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np

from rulelens.options import Options
from rulelens.runtime.deadline import Deadline, optional, step
from rulelens.runtime.progress import task
from rulelens.search.bins import Binner
from rulelens.search.problem import Problem, SyntheticRows, classes_in, rarity

# Enough rows for the default search; `thorough` takes more. Neither invents more than so many
# codes, nor more rows from one real sample than can still differ from each other.
ROWS, THOROUGH_ROWS = 28_000, 750_000
MOST_CODES, THOROUGH_CODES = 2**26, 2**29
MOST_FOR_EACH, THOROUGH_FOR_EACH = 20, 100
THOROUGH_EFFORT = 24
VALUES_AT_ONCE = 2**21
SWAPPED_SHARE = 0.3
MOST_BLEND = 0.7

Widen = Callable[[np.ndarray], np.ndarray]


def synthetic_rows(
    problem: Problem,
    binner: Binner,
    options: Options,
    deadline: Deadline,
    widen: Widen | None = None,
) -> tuple[int, Iterator[SyntheticRows]]:
    """How many rows there will be at most, and the rows. `widen` leads to what the binner takes."""
    real, width = problem.features.shape
    if options.thorough:
        wanted = min(THOROUGH_ROWS - real, THOROUGH_CODES // width, THOROUGH_FOR_EACH * real)
    else:
        wanted = min(ROWS - real, MOST_CODES // width, MOST_FOR_EACH * real)
    wanted, copies = max(wanted, 0), 0
    pieces: list[Iterator[SyntheticRows]] = []
    if problem.copier and wanted:
        copies = min(wanted, problem.copier.affordable(THOROUGH_EFFORT if options.thorough else 1))
        pieces.append(problem.copier.pieces(copies, binner))
    mixtures = wanted - copies if problem.oracle and wanted > copies and problem.oracle.cheap else 0
    if mixtures:
        pieces.append(_mixtures(problem, mixtures, binner, options.seed, widen))
    return copies + mixtures, _until(deadline, chain(*pieces))


def _until(deadline: Deadline, pieces: Iterator[SyntheticRows]) -> Iterator[SyntheticRows]:
    while True:
        piece = None
        with step("synthetic samples", until=deadline), optional():
            piece = next(pieces, None)
        if piece is None:
            return
        yield piece


def _mixtures(
    problem: Problem, count: int, binner: Binner, seed: int, widen: Widen | None
) -> Iterator[SyntheticRows]:
    assert problem.oracle
    real, classes, rng = problem.features, problem.classes, np.random.default_rng([seed, 1])
    chances = rarity(np.bincount(classes))[classes]
    sources = rng.choice(len(real), count, p=chances / chances.sum())
    counts, order = np.bincount(classes), np.argsort(classes, kind="stable")
    starts, mean, low, high = np.cumsum(counts) - counts, real.mean(0), real.min(0), real.max(0)

    def swap(source: np.ndarray) -> np.ndarray:
        """Each row, with some features taken from another sample of its class."""
        partners = order[starts[classes[source]] + rng.integers(counts[classes[source]])]
        taken = rng.random((len(source), real.shape[1]), np.float32) < SWAPPED_SHARE
        return np.where(taken, real[partners], real[source])

    def blend(source: np.ndarray) -> np.ndarray:
        partners = rng.integers(len(real), size=len(source))
        return np.clip(blended(real[source], real[partners], mean, rng), low, high)

    with task("Labelling synthetic samples", count) as advance:
        for source in np.array_split(sources, -(-count * real.shape[1] // VALUES_AT_ONCE)):
            # A blend of two users' values, like 0.4 of a smoker, is nothing that a network meets.
            half = len(source) if problem.raw else len(source) // 2
            made = np.vstack([swap(source[:half]), blend(source[half:])])
            scores = problem.oracle.scores_of(made)
            codes = binner.encode(widen(made) if widen else made)
            yield SyntheticRows(codes, classes_in(scores), source, scores=scores, features=made)
            advance(len(source))


def blended(
    own: np.ndarray, others: np.ndarray, mean: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Each sample turned toward or away from another, which keeps mean and covariance."""
    turn = rng.uniform(-MOST_BLEND, MOST_BLEND, (len(own),) + (1,) * mean.ndim).astype(mean.dtype)
    return mean + np.sqrt(1 - turn**2) * (own - mean) + turn * (others - mean)
