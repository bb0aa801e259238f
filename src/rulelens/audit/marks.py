"""Confirming marks on the model, by taking them out and putting them in."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from rulelens.audit.cues import Change, Cue
from rulelens.features.activations import Activations
from rulelens.features.trials import Trial, classes_of
from rulelens.modalities.edits import Candidate, Mark
from rulelens.modalities.showing import Example
from rulelens.rules.rate import Rate
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.wording import plural
from rulelens.runtime.progress import task

# All candidates are tried on a few samples, and the best of them on many more.
SCREENING, CONFIRMING, SHORTLIST = 40, 400, 30
TRIMMING = 6
# Input values in one trial, which bounds it for large images.
TRIAL_VALUES = 2**22
# An edit must surely change this share of the answers: nearly any word or patch changes a few.
LEAST_RATE = 0.05
# One that surely changes this share is on the shortlist, however few samples have it.
STRONG_RATE = 0.25

LISTED = f"Those are listed for which either edit surely changes {LEAST_RATE:.0%} of the answers"


def mark_cues(rules: RuleSet, activations: Activations) -> tuple[str, list[Cue]]:
    """What was tried, in words, and what the model confirms."""
    editor = activations.extractor.modality.editor
    if not editor.scope:
        return "", []
    with task("Looking for cues"):
        candidates = [
            candidate
            for candidate in editor.candidates(rules, activations)
            if all(map(activations.shared, _sides(candidate, activations)))
        ]
    with task("Trying them on the network", 2 * len(candidates)) as advance:
        screened, confirmed = [], []
        for candidate in candidates:
            outcome = _tried(candidate, activations, SCREENING)
            screened.append((outcome.decisions, outcome.surely(STRONG_RATE), candidate))
            advance(1)
        screened.sort(key=lambda entry: -entry[0])
        for rank, (decisions, strong, candidate) in enumerate(screened):
            if (rank < SHORTLIST and decisions) or strong:
                outcome = _tried(candidate, activations, CONFIRMING)
                confirmed += [outcome] * outcome.surely(LEAST_RATE)
            advance(1)
        scope = editor.scope.format(tried=plural(len(candidates), editor.noun), listed=LISTED)
        return scope, [_cue(group, rules, activations) for group in _overlapping(confirmed)]


@dataclass(frozen=True)
class _Side:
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
class _Outcome:
    candidate: Candidate
    samples: int
    share: float
    taken: _Side
    put: _Side

    @property
    def decisions(self) -> float:
        return self.share * (self.taken.net.share + self.put.net.share) / 2

    def surely(self, least: float) -> bool:
        return self.taken.surely(least) or self.put.surely(least)


def trial_size(activations: Activations, wanted: int) -> int:
    return min(wanted, max(wanted // 4, TRIAL_VALUES // math.prod(activations.samples.shape[1:])))


def _sides(candidate: Candidate, activations: Activations) -> tuple[np.ndarray, np.ndarray]:
    own = activations.classes == candidate.label
    return np.flatnonzero(candidate.having & own), np.flatnonzero(~candidate.having & ~own)


def _tried(candidate: Candidate, activations: Activations, wanted: int) -> _Outcome:
    edit, label, network = candidate.edit, candidate.label, activations.extractor.network
    count, (havers, others) = trial_size(activations, wanted), _sides(candidate, activations)
    rng, sides = np.random.default_rng(count), []
    for own, opposite, change, feigned in (
        (havers, others, edit.take, edit.sham_take),
        (others, havers, edit.put, edit.sham_put),
    ):
        rows = rng.permutation(own)[:count]
        before, old = activations.inputs(rows), activations.classes[rows]
        donors = activations.inputs(rng.choice(opposite, len(rows)))
        after = change(before, donors, rng)
        trial, sham = Trial(old, classes_of(network, after)), Rate()
        # In screening, an edit that changes nothing needs no control.
        if edit.leaves_seam and (wanted > SCREENING or trial.turned.any()):
            alike = feigned(before, donors, activations.inputs(rng.choice(own, len(rows))), rng)
            sham = Trial(old, classes_of(network, alike)).rate(label)
        sides.append(_Side(before, after, trial, trial.rate(label), sham))
    return _Outcome(candidate, len(havers), len(havers) / len(activations), *sides)


def _overlapping(outcomes: list[_Outcome]) -> list[list[_Outcome]]:
    """In groups, each led by its strongest."""
    groups: list[list[_Outcome]] = []
    for outcome in sorted(outcomes, key=lambda outcome: -outcome.decisions):
        edit = outcome.candidate.edit
        group = next((group for group in groups if _overlap(group[0].candidate.edit, edit)), None)
        groups.append([outcome]) if group is None else group.append(outcome)
    return groups


def _overlap(first: Mark, second: Mark) -> bool:
    """Of two kinds of mark, only one need know the other."""
    return first.overlaps(second) or second.overlaps(first)


def _cue(group: list[_Outcome], rules: RuleSet, activations: Activations) -> Cue:
    """The strongest of a group, ranked by all the classes that the group serves."""
    outcome, modality = _trimmed(group[0], activations), activations.extractor.modality
    edit, label = outcome.candidate.edit, outcome.candidate.label
    taken, put = outcome.taken, outcome.put

    def shown(side: _Side, row: int) -> Iterator[Example]:
        samples, answers = (side.before[row], side.after[row]), (side.trial.old, side.trial.new)
        for sample, place, classes in zip(samples, edit.places(*samples), answers, strict=True):
            yield modality.viewer.marked(
                sample, place, rules.class_names[classes[row]], activations
            )

    changes = tuple(
        Change(action, *shown(s, row))
        for action, s in (("taken out", taken), ("put in", put))
        for row in np.flatnonzero(s.trial.crossed(label))[: modality.editor.examples]
    )
    decisions = sum({one.candidate.label: one.decisions for one in reversed(group)}.values())
    users = tuple(sorted({number for one in group for number in one.candidate.rules}))
    return Cue(
        edit.text, decisions, users, edit, changes, rules.class_names[label], outcome.samples,
        taken.rate, put.rate, sham=taken.sham + put.sham if taken.sham.total else None,
    )  # fmt: skip


def _trimmed(outcome: _Outcome, activations: Activations) -> _Outcome:
    """A mark that is cut down is measured again, so that its figures are its own."""
    found, taken, network = outcome.candidate, outcome.taken, activations.extractor.network
    edit = found.edit.trimmed(network, taken.before[:TRIMMING], taken.after[:TRIMMING])
    if edit is found.edit:
        return outcome
    smaller = _tried(replace(found, edit=edit), activations, CONFIRMING)
    return smaller if smaller.surely(LEAST_RATE) else outcome
