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

    def asked(self, network: Network) -> Network:
        """The cheapest that can answer it."""
        return network if self.scored else replace(network, backend=without_scores(network.backend))


Found = TypeVar("Found")
Asking = Generator[Question, np.ndarray, Found]


class Underway:
    """A search that waits for the reply to its `question`, or has `found` what it sought."""

    question: Question | None
    found: Any

    def __init__(self, search: Asking[Any]) -> None:
        self._search = search
        self.reply(None)

    def reply(self, scores: Any) -> None:
        try:
            self.question = self._search.send(scores)
        except StopIteration as end:
            self.question, self.found = None, end.value


def one_round(*searches: Underway) -> Asking[None]:
    """All that are waiting ask in one call."""
    if questions := {own: own.question for own in searches if own.question}:
        batches = [own.inputs for own in questions.values()]
        scored = any(own.scored for own in questions.values())
        scores = yield Question(np.concatenate(batches), scored)
        ends = np.cumsum(list(map(len, batches)))[:-1]
        for search, part in zip(questions, np.split(scores, ends), strict=True):
            search.reply(part)


def together(*searches: Underway) -> Asking[list[Any]]:
    """What each search finds. It is what that would find alone."""
    while any(own.question for own in searches):
        yield from one_round(*searches)
    return [own.found for own in searches]


def answered(network: Network, *searches: Asking[Any] | Underway) -> list[Any]:
    """The same, from the model. A row that it rejects gets NaN."""
    whole = Underway(together(*(s if isinstance(s, Underway) else Underway(s) for s in searches)))
    while question := whole.question:
        whole.reply(question.asked(network).scores_of(question.inputs, share=1))
    return whole.found
