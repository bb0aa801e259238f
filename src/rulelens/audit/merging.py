"""Telling which confirmed marks are one cue."""

import numpy as np

from rulelens.audit.mark_trials import LEAST_RATE, SCREENING, Outcome
from rulelens.features.activations import Activations
from rulelens.features.trials import classes_of
from rulelens.modalities.edits import Candidate, Mark
from rulelens.models.network import Network

# A mark only echoes a stronger one that brings about this share of its link with its class,
# or of its effect.
ECHO = 0.5


def distinct(outcomes: list[Outcome], activations: Activations) -> list[list[Outcome]]:
    """In groups that overlap, each led by its strongest, and without echoes."""
    groups: list[list[Outcome]] = []
    for outcome in sorted(outcomes, key=lambda one: (not one.confirmed, -one.decisions)):
        edit = outcome.candidate.edit
        group = next((group for group in groups if _overlap(group[0].candidate.edit, edit)), None)
        if group is not None:
            group += [outcome] * outcome.confirmed
        elif not any(_echoes(outcome, group[0], activations) for group in groups):
            groups.append([outcome])
    return groups


def _echoes(weaker: Outcome, stronger: Outcome, activations: Activations) -> bool:
    return weaker.candidate.edit.may_echo and (
        _follows(weaker.candidate, stronger, activations.classes)
        or _acts_through(weaker, stronger.candidate.edit, activations.extractor.network)
    )


def _follows(weaker: Candidate, stronger: Outcome, classes: np.ndarray) -> bool:
    """Whether it goes with its class mostly because it comes and goes with the stronger mark."""
    own, has = classes == weaker.label, weaker.edit.has
    link, other = (
        one.having[own].mean() - one.having[~own].mean() for one in (weaker, stronger.candidate)
    )
    gained, lost = (
        has(side.after).mean() - has(side.before).mean() for side in (stronger.put, stronger.taken)
    )
    return bool(other * (gained - lost) / 2 >= ECHO * link > 0)


def _acts_through(weaker: Outcome, stronger: Mark, network: Network) -> bool:
    """Whether its edits turn answers mostly by harming the stronger mark, or by bringing it."""
    turned = left = 0
    for side in (weaker.taken, weaker.put):
        rows = np.flatnonzero(side.trial.crossed(weaker.candidate.label))[: SCREENING // 2]
        if len(rows) and side.surely(LEAST_RATE):
            after = side.after[rows]
            spared = stronger.spared(side.before[rows], after)
            same = np.array_equal(spared, after)
            new = side.trial.new[rows] if same else classes_of(network, spared)
            turned, left = turned + len(rows), left + (new != side.trial.old[rows]).sum()
    return bool(left < (1 - ECHO) * turned)


def _overlap(first: Mark, second: Mark) -> bool:
    """Of two kinds of mark, only one need know the other."""
    return first.overlaps(second) or second.overlaps(first)
