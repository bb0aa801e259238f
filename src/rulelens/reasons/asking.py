"""Searches that ask the model in rounds, so that several of them can share each call.

A call to an estimator costs about as much as a thousand rows in it. So a search is a generator,
which yields its questions and is sent the model's scores.
"""

from collections.abc import Generator
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from rulelens.models.network import Network
from rulelens.models.predictor import without_scores


class Question(NamedTuple):
    inputs: np.ndarray
    scored: bool
    """Whether more than the classes is needed. For an estimator, that is twice the work."""


Found = TypeVar("Found")
Asking = Generator[Question, np.ndarray, Found]


def answered(network: Network, *searches: Asking[Any]) -> list[Any]:
    """What each search finds. It is what that would find alone."""
    found: list[Any] = [None] * len(searches)
    replies: dict[int, Any] = dict.fromkeys(range(len(searches)))
    while True:
        questions = {}
        for at, reply in replies.items():
            try:
                questions[at] = searches[at].send(reply)
            except StopIteration as end:
                found[at] = end.value
        if not questions:
            return found
        replies = dict(zip(questions, _scores(network, [*questions.values()]), strict=True))


def _scores(network: Network, questions: list[Question]) -> list[np.ndarray]:
    """NaN for a row that the model rejects."""
    if not any(own.scored for own in questions):
        network = replace(network, backend=without_scores(network.backend))
    inputs = np.concatenate([own.inputs for own in questions])
    scores = network.scores_of(inputs, share=1)
    return np.split(scores, np.cumsum([len(own.inputs) for own in questions])[:-1])
