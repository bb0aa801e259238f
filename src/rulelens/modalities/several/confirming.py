"""Which features of which input the model responds to.

An image may go with a column, as a clinic's ruler does with its name. Only the model can tell which
of the two it reads.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from rulelens.data.samples import Chosen, spread
from rulelens.features.activations import Activations
from rulelens.features.space import Confirmed
from rulelens.modalities.several.packing import Packed
from rulelens.modalities.several.views import View, views_in
from rulelens.models.answers import classes_or_none
from rulelens.models.probe import LEAST_EFFECT, LOWEST_SCORE
from rulelens.runtime.progress import task
from rulelens.runtime.workers import ALONE, Workers

# A column or an input is changed in so many samples at a time, until some score moves.
ROWS_IN_A_ROUND, ROUNDS = 16, 12
# One input may matter only at some values of the others. So many samples are tried for those, each
# with so many of this input; and its features are confirmed beside the few that leave it most say.
CONTEXTS_TRIED, TRIED_IN_EACH, CONTEXTS, CONFIRMED_ON = 12, 16, 2, 400


def confirmed(training: Activations, seed: int = 0, workers: Workers = ALONE) -> Confirmed:
    rng, views = np.random.default_rng([seed, 11]), views_in(training.extractor)
    allowed, cues, parts = [], [], [view.samples(training.samples) for view in views]
    with task("Probing each input"):
        for view in views:
            own: Any
            if view.input.is_table:
                own = np.flatnonzero(_responsive(training, view, rng))
            elif _responsive(training, view, rng)[0]:
                found = _confirmed_alone(training, view, seed, workers)
                own = found.allowed
                if found.broken_cues:
                    cues += [f"{cue} of {view.input.name}" for cue in found.broken_cues]
                    edited = found.samples.samples
                    parts[view.at] = Chosen(edited, np.arange(len(training)) % len(edited))
            else:
                continue
            allowed += [view.columns.start + at for at in own]
    if cues:
        # The parts are conformed already.
        inputs = [replace(own.input, wiring=own.extractor(None).wiring) for own in views]
        training = Activations.of(training.extractor, Packed(inputs, parts), workers=workers)
    return Confirmed(training, np.array(allowed, int), tuple(cues))


def scores_of(training: Activations, rows: np.ndarray) -> np.ndarray:
    return training.extractor.network.scores_of(rows, share=1)


def _responsive(training: Activations, view: View, rng: np.random.Generator) -> np.ndarray:
    """For each column of a table, or else for the whole input: whether the scores move with it."""
    scores, span = training.scores.clip(LOWEST_SCORE), view.span
    least = LEAST_EFFECT * np.ptp(scores - scores.mean(0), axis=1).mean()
    # Each value counts once, so that a rare one is tried too.
    values = list(map(np.unique, training.features[:, view.columns].T)) * view.input.is_table
    found = np.zeros(len(values) or 1, bool)
    for _ in range(ROUNDS):
        rows = rng.integers(len(training), size=ROWS_IN_A_ROUND)
        real = training.inputs(rows)
        for at in np.flatnonzero(~found):
            changed = real.copy()
            if values:
                changed[:, span.start + at] = np.resize(rng.permutation(values[at]), len(rows))
            else:
                changed[:, span] = np.roll(real[:, span], 1, axis=0)
            moves = np.ptp(scores_of(training, changed).clip(LOWEST_SCORE) - scores[rows], axis=1)
            found[at] = (moves > least).any()
        if found.all():
            break
    return found


def _confirmed_alone(training: Activations, view: View, seed: int, workers: Workers) -> Confirmed:
    """Its own kind of feature tries the input on the model, while the others are held still."""
    samples, network = view.samples(training.samples), training.extractor.network

    def beside(row: np.ndarray, most: int) -> Confirmed:
        extractor, rows = view.extractor(network, row), spread(len(samples), most)
        own = Activations.of(extractor, samples, workers=workers, rows=rows)
        found = view.space.confirmed(own, seed, workers)
        return found if found.allowed is not None else replace(found, allowed=own.usable)

    contexts = _contexts(training, view)
    found = [beside(row, CONFIRMED_ON) for row in contexts]
    allowed = np.unique(np.concatenate([own.allowed for own in found]))
    for row, own in zip(contexts, found, strict=True):
        if own.broken_cues:
            whole = own if len(samples) <= CONFIRMED_ON else beside(row, len(samples))
            return replace(whole, allowed=allowed)
    return replace(found[0], allowed=allowed)


def _contexts(training: Activations, view: View) -> np.ndarray:
    """Samples beside whose other inputs this one decides the class most often."""
    by_class = np.argsort(training.classes, kind="stable")
    # A rare class shows best where an input matters.
    members = np.split(by_class, np.flatnonzero(np.diff(training.classes[by_class])) + 1)

    def some(count: int) -> np.ndarray:
        each = math.ceil(count / len(members))
        return training.inputs(np.concatenate([own[spread(len(own), each)] for own in members]))

    contexts, tried, says = some(CONTEXTS_TRIED), some(TRIED_IN_EACH), []
    for row in contexts:
        rows = np.tile(row, (len(tried), 1))
        rows[:, view.span] = tried[:, view.span]
        classes = classes_or_none(scores_of(training, rows))
        says.append(1 - np.bincount(classes + 1).max() / len(rows) if classes.min() >= 0 else -1)
    return contexts[np.argsort(says, kind="stable")[::-1][:CONTEXTS]]
