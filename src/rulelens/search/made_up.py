"""Further samples, made from real ones and classified by the network.

With a few thousand samples, a search fits their accidents. The head classifies as many more as
are wanted, at little cost.
"""

from dataclasses import dataclass

import numpy as np

from rulelens.options import Options
from rulelens.search.problem import Problem, rarity

# Enough rows for the default search; `thorough` takes more. Neither invents more than so many
# values, nor more rows from one real sample than can still differ from each other.
ROWS, THOROUGH_ROWS = 28_000, 150_000
MOST_VALUES = 2**26
MOST_FOR_EACH = 20
SWAPPED_SHARE = 0.3
MOST_BLEND = 0.7


@dataclass(frozen=True)
class Rows:
    """The real samples, then the made-up ones. `source` is the real row that each comes from."""

    features: np.ndarray
    classes: np.ndarray
    source: np.ndarray


def with_made_up_rows(problem: Problem, options: Options) -> Rows:
    thorough, rng = options.thorough, np.random.default_rng([options.seed, 1])
    real, classes = problem.features, problem.classes
    wanted = (THOROUGH_ROWS if thorough else ROWS) - len(real)
    count = min(
        wanted, MOST_VALUES // real.shape[1], MOST_FOR_EACH * len(real) * (1 + 4 * thorough)
    )
    if count <= 0 or problem.oracle is None or not problem.oracle.cheap:
        return Rows(real, classes, np.arange(len(real)))

    chances = rarity(classes)[classes]
    source = rng.choice(len(real), count, p=chances / chances.sum())
    # A blend of two users' values, such as 0.4 of a smoker, is nothing that the network will meet.
    swapped, blended = np.split(source, [count if problem.raw else count // 2])
    made = np.vstack([_swap(real, classes, swapped, rng), _blend(real, blended, rng)])
    answers = problem.oracle.classify(made)
    # A class that only made-up rows have would get rules that no real sample meets.
    kept = np.isin(answers, classes)
    return Rows(
        np.vstack([real, made[kept]]),
        np.r_[classes, answers[kept]],
        np.r_[np.arange(len(real)), source[kept]],
    )


def _swap(
    real: np.ndarray, classes: np.ndarray, source: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Each source row, with some features taken from another sample of its class."""
    counts = np.bincount(classes)
    starts = np.cumsum(counts) - counts
    own = classes[source]
    partners = np.argsort(classes, kind="stable")[starts[own] + rng.integers(counts[own])]
    taken = rng.random((len(source), real.shape[1]), np.float32) < SWAPPED_SHARE
    return np.where(taken, real[partners], real[source])


def _blend(real: np.ndarray, source: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each source row turned toward or away from another, which keeps mean and covariance."""
    if not len(source):
        return real[:0]
    mean = real.mean(0)
    turn = rng.uniform(-MOST_BLEND, MOST_BLEND, (len(source), 1)).astype(real.dtype)
    partners = rng.integers(len(real), size=len(source))
    blend = mean + np.sqrt(1 - turn**2) * (real[source] - mean) + turn * (real[partners] - mean)
    return np.clip(blend, real.min(0), real.max(0))
