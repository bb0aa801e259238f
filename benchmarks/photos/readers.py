"""Ways from a matrix of concepts, the most important first, to the model's answer.

Each learns from the model's logits, as a page does, and gives its size and its predictor.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from rulelens.options import Options
from rulelens.runtime.workers import ALONE
from rulelens.search.methods import choose_rules
from rulelens.search.problem import Problem

VALIDATED_SIZE = 20

Fitted = tuple[int, Callable[[np.ndarray], np.ndarray]]
Reader = Callable[[np.ndarray, np.ndarray, int], Fitted]


def rules(values: np.ndarray, logits: np.ndarray, size: int) -> Fitted:
    """The search of `describe`, with the settings that it has for concepts."""
    scores = np.outer(logits, [-0.5, 0.5])
    problem = Problem(values.astype(np.float32), scores.argmax(1), raw=False, scores=scores)
    found = choose_rules(problem, Options(size=size, max_conditions=1), ALONE, method="points")
    return found.size, lambda x: found.model.predict(found.rules, x.astype(np.float32)) == 1


def tree(values: np.ndarray, logits: np.ndarray, size: int) -> Fitted:
    """Each split counts once, however many leaves lie under it."""
    fitted = DecisionTreeRegressor(max_leaf_nodes=size + 1, min_samples_leaf=5, random_state=0)
    fitted.fit(values, expit(logits))
    return int(fitted.get_n_leaves()) - 1, lambda x: fitted.predict(x) > 0.5


def logistic(values: np.ndarray, logits: np.ndarray, size: int) -> Fitted:
    """Each weight counts once, although it is no condition and no whole number."""
    scaler = StandardScaler().fit(values[:, :size])
    top, chances = scaler.transform(values[:, :size]), expit(logits)
    fitted = LogisticRegression(max_iter=1000).fit(
        np.vstack([top, top]), np.repeat([False, True], len(top)), np.r_[1 - chances, chances]
    )
    return top.shape[1], lambda x: fitted.predict(scaler.transform(x[:, :size]))


def selected(values: np.ndarray, logits: np.ndarray, size: int) -> Fitted:
    """The same on other concepts: in turn, the one that adds most to a linear fit of the logits."""
    rest, chosen = values.astype(float) - values.mean(0), list[int]()
    for _ in range(min(size, values.shape[1])):
        gains = np.square(logits @ rest) / np.square(rest).sum(0).clip(1e-9)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        own = rest[:, chosen[-1]]
        rest = rest - np.outer(own, own @ rest) / max(own @ own, 1e-9)
    size, predict = logistic(values[:, chosen], logits, size)
    return size, lambda x: predict(x[:, chosen])


def validated(values: np.ndarray, logits: np.ndarray) -> float:
    """How well some concepts give the model's answers, in cross-validation."""
    agreed = [
        selected(values[fit], logits[fit], VALIDATED_SIZE)[1](values[held]) == (logits[held] > 0)
        for fit, held in KFold(shuffle=True, random_state=0).split(values)
    ]
    return float(np.concatenate(agreed).mean())


READERS: dict[str, Reader] = {
    "our rule search": rules,
    "a tree": tree,
    "logistic on the top concepts": logistic,
    "logistic with forward selection": selected,
}
