"""Searching before the row's own class is known, which saves the calls that would tell it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from rulelens.errors import ModelError, OptionError
from rulelens.features.activations import Activations
from rulelens.models.answers import rejected
from rulelens.reasons.asking import Asking, Found, Underway, answered
from rulelens.reasons.population import Subject


def sought(subject: Subject, search: Callable[[Subject], Asking[Found]]) -> Found:
    """What the search finds for the class that the model gives the row."""
    sample = subject.sample
    started = None if sample.scores.size else _started(subject, search)
    if not (started or sample.scores.size):
        subject = replace(subject, sample=Activations.of(sample.extractor, sample.samples))
    return answered(sample.extractor.network, started or search(subject))[0]


def _started(subject: Subject, search: Callable[[Subject], Asking[Found]]) -> Underway | None:
    """It starts on the guide's class, and the row rides along in its first call.

    If the model gives another class, it starts again. None if anything else goes wrong, since the
    row itself may be at fault.
    """
    if not (guide := subject.population.guide):
        return None
    sample, started = subject.sample, None
    # A search refuses the class that it is to reach, which leaves the next likeliest.
    for guess in np.argsort(-guide.scores(subject.values[None])[0])[:2].tolist():
        with suppress(OptionError):
            started = Underway(search(replace(subject, presumed=guess)))
            break
    if not (started and (first := started.question)):
        return None
    try:
        inputs = np.concatenate([sample.inputs(slice(1)), first.inputs])
        scores = first.asked(sample.extractor.network).forward(inputs)[1]
    except ModelError:
        return None
    if rejected(scores).any():
        return None
    if (label := int(scores[0].argmax())) != guess:
        started = Underway(search(replace(subject, presumed=label)))
        now = started.question
        if not now or now.scored or not np.array_equal(now.inputs, first.inputs, equal_nan=True):
            return started
    started.reply(scores[1:])
    return started
