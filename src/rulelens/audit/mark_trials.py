"""One mark, taken out of samples and put into others, beside a sham edit."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rulelens.features.activations import Activations
from rulelens.features.trials import Trial, classes_of
from rulelens.modalities.edits import Candidate
from rulelens.rules.rate import Rate

# All candidates are tried on a few samples, and the best of them on many more.
SCREENING, CONFIRMING = 40, 400
# Input values in one trial, which bounds it for large images.
TRIAL_VALUES = 2**22
# An edit must surely change this share of the answers: nearly any word or patch changes a few.
LEAST_RATE = 0.05
# Among a subject's strokes, the search always finds one that changes a little more.
LEAST_VAGUE_RATE = 0.15


@dataclass(frozen=True)
class Side:
    """Some samples before and after one edit, and how many of them gained or lost the class."""

    before: np.ndarray
    after: np.ndarray
    trial: Trial
    rate: Rate
    sham: Rate
    """The same for a like edit that neither adds nor removes the cue."""

    @property
    def net(self) -> Rate:
        return Rate(max(self.rate.count - self.sham.count, 0), self.rate.total)

    def surely(self, least: float) -> bool:
        real = not self.sham.count or self.rate.exceeds(self.sham)
        return real and self.net.interval()[0] >= least


@dataclass(frozen=True)
class Outcome:
    candidate: Candidate
    samples: int
    share: float
    taken: Side
    put: Side

    @property
    def decisions(self) -> float:
        return self.share * (self.taken.net.share + self.put.net.share) / 2

    @property
    def confirmed(self) -> bool:
        return self.surely(LEAST_VAGUE_RATE if self.candidate.vague else LEAST_RATE)

    def surely(self, least: float) -> bool:
        return self.taken.surely(least) or self.put.surely(least)


def trial_size(activations: Activations, wanted: int) -> int:
    wanted = min(wanted, activations.extractor.modality.editor.largest_trial())
    return min(wanted, max(wanted // 4, TRIAL_VALUES // math.prod(activations.samples.shape[1:])))


def sides_of(candidate: Candidate, activations: Activations) -> tuple[np.ndarray, np.ndarray]:
    own = activations.classes == candidate.label
    return np.flatnonzero(candidate.having & own), np.flatnonzero(~candidate.having & ~own)


def tried(candidate: Candidate, activations: Activations, wanted: int) -> Outcome:
    edit, label, network = candidate.edit, candidate.label, activations.extractor.network
    count, (havers, others) = trial_size(activations, wanted), sides_of(candidate, activations)
    rng, sides, shams = np.random.default_rng(count), [], []
    having, lacking = havers, others
    if edit.brings_more:
        having, lacking = np.flatnonzero(candidate.having), np.flatnonzero(~candidate.having)
    for own, like, opposite, change, feigned in (
        (havers, having, lacking, edit.take, edit.sham_take),
        (others, lacking, having, edit.put, edit.sham_put),
    ):
        rows = rng.permutation(own)[:count]
        before, old = activations.inputs(rows), activations.classes[rows]
        donors = activations.inputs(rng.choice(opposite, len(rows)))
        after = change(before, donors, rng)
        trial = Trial(old, classes_of(network, after))
        sides.append(Side(before, after, trial, trial.rate(label), Rate()))
        shams.append((like, partial(feigned, before, donors)))

    def controlled(side: Side, like: np.ndarray, feigned: Callable[..., np.ndarray]) -> Side:
        alike = feigned(activations.inputs(rng.choice(like, len(side.before))), rng)
        return replace(side, sham=Trial(side.trial.old, classes_of(network, alike)).rate(label))

    # An edit that changes too little needs no control, unless its figures will be shown.
    listed = wanted > SCREENING and (candidate.shown or any(s.surely(LEAST_RATE) for s in sides))
    for at, (side, sham) in enumerate(zip(sides, shams, strict=True)):
        if edit.leaves_seam and (listed or (wanted <= SCREENING and side.rate.count)):
            sides[at] = controlled(side, *sham)
    return Outcome(candidate, len(havers), len(havers) / len(activations), *sides)
