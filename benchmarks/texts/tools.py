"""Each tool makes a word list of a size from a model and texts, and gives its way to answer."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Lasso, LogisticRegression, Ridge

from benchmarks.texts.models import Counted

Made = tuple[int, Callable[[list[str]], np.ndarray]]
"""The size, and a function from texts to classes."""

SIZES = (10, 20, 40, 80, 1000)
# A word or a mark, as rulelens parts them.
TOKEN = r"\w+(?:'\w+)?|[^\w\s]"
FEWEST_TEXTS = 5
# From one penalty to the next, which is weaker.
STEP = 1.25
COPIES, DELETED = 7, 0.3


def rulelens_page(model: Counted, texts: list[str], size: int, frugal: bool = False) -> Made:
    import rulelens

    page = rulelens.describe(
        model, texts, size=size, max_calls=len(texts) if frugal else None, n_jobs=1
    )
    return page.size, lambda new: np.asarray(page.predict(new))


def logistic(model: Counted, texts: list[str], size: int) -> Made:
    """An L1 penalty chooses the words, which are then fitted again without it."""
    counter, classes = _counter(texts), model(texts).argmax(1)
    words = counter.transform(texts)
    strongest = abs(words.T @ (classes - classes.mean())).max()
    learner = LogisticRegression(
        C=1 / strongest, l1_ratio=1, solver="liblinear", intercept_scaling=10, random_state=0
    )
    kept = _chosen(learner, "C", STEP, words, classes, size)
    final = LogisticRegression(C=3, max_iter=500).fit(words[:, kept], classes)
    return len(kept), lambda new: final.predict(counter.transform(new)[:, kept])


def lasso(model: Counted, texts: list[str], size: int, copies: int = 0) -> Made:
    """The same on the model's log odds, which say more than its classes."""
    counter, rng = _counter(texts), np.random.default_rng(0)
    asked = texts + [_thinned(text, rng) for text in texts * copies]
    words, odds = counter.transform(asked).tocsc(), logit(model(asked)[:, 1].clip(1e-6, 1 - 1e-6))
    strongest = abs(words.T @ (odds - odds.mean())).max() / len(odds)
    kept = _chosen(
        Lasso(strongest, warm_start=True, tol=1e-3), "alpha", 1 / STEP, words, odds, size
    )
    final = Ridge(1.0).fit(words[:, kept], odds)
    return len(kept), lambda new: (final.predict(counter.transform(new)[:, kept]) > 0).astype(int)


def _counter(texts: list[str]) -> Any:
    return CountVectorizer(
        token_pattern=TOKEN, ngram_range=(1, 2), min_df=FEWEST_TEXTS, binary=True, dtype=float
    ).fit(texts)


def _chosen(learner: Any, knob: str, step: float, words: Any, targets: Any, size: int) -> Any:
    """Weakens the penalty until so many words are in, and keeps those that move the sum most."""
    for _ in range(50):
        learner.set_params(**{knob: getattr(learner, knob) * step}).fit(words, targets)
        if np.count_nonzero(learner.coef_) >= size:
            break
    shares = np.asarray(words.mean(0)).ravel()
    spread = abs(learner.coef_.ravel()) * np.sqrt(shares * (1 - shares))
    return np.argsort(-spread)[: min(size, np.count_nonzero(spread))]


def _thinned(text: str, rng: np.random.Generator) -> str:
    words = text.split()
    return " ".join(np.array(words, object)[rng.random(len(words)) > DELETED])


DEFAULT, FRUGAL = "rulelens", "rulelens, one call a text"
TOOLS: dict[str, Callable[[Counted, list[str], int], Made]] = {
    DEFAULT: rulelens_page,
    "lasso, with thinned copies": partial(lasso, copies=COPIES),
    FRUGAL: partial(rulelens_page, frugal=True),
    "sparse logistic regression": logistic,
    "lasso on the log odds": lasso,
}
# Each peer is held against the run of rulelens that asks the model as often.
RIVALS = {
    "lasso, with thinned copies": DEFAULT,
    "sparse logistic regression": FRUGAL,
    "lasso on the log odds": FRUGAL,
}
