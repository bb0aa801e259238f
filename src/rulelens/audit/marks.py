"""Confirming marks on the model, by taking them out and putting them in."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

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
# A mark only echoes a stronger one that brings about this share of its link with its class.
ECHO = 0.5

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
        outcomes = []
        for candidate in _shortlist(candidates, activations, advance):
            outcomes.append(_tried(candidate, activations, CONFIRMING))
            advance(1)
        scope = editor.scope.format(tried=plural(len(candidates), editor.noun), listed=LISTED)
        groups = _distinct([one for one in outcomes if one.surely(LEAST_RATE)], activations.classes)
        groups += [[one] for one in outcomes if one.candidate.shown and not one.surely(LEAST_RATE)]
        return scope, [_cue(group, rules, activations) for group in groups]


def _shortlist(
    candidates: list[Candidate], activations: Activations, advance: Callable[[int], object]
) -> list[Candidate]:
    listed, screened = [one for one in candidates if one.shown], []
    for candidate in candidates:
        if not candidate.shown:
            outcome = _tried(candidate, activations, SCREENING)
            screened.append((outcome.decisions, outcome.surely(STRONG_RATE), candidate))
        advance(1)
    screened.sort(key=lambda entry: -entry[0])
    for rank, (decisions, strong, candidate) in enumerate(screened):
        listed += [candidate] * ((rank < SHORTLIST and decisions > 0) or strong)
    advance(len(candidates) - len(listed))
    return listed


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
    rng, sides, shams = np.random.default_rng(count), [], []
    for own, opposite, change, feigned in (
        (havers, others, edit.take, edit.sham_take),
        (others, havers, edit.put, edit.sham_put),
    ):
        rows = rng.permutation(own)[:count]
        before, old = activations.inputs(rows), activations.classes[rows]
        donors = activations.inputs(rng.choice(opposite, len(rows)))
        after = change(before, donors, rng)
        trial = Trial(old, classes_of(network, after))
        sides.append(_Side(before, after, trial, trial.rate(label), Rate()))
        shams.append((own, partial(feigned, before, donors)))

    def controlled(side: _Side, own: np.ndarray, feigned: Callable[..., np.ndarray]) -> _Side:
        alike = feigned(activations.inputs(rng.choice(own, len(side.before))), rng)
        return replace(side, sham=Trial(side.trial.old, classes_of(network, alike)).rate(label))

    # An edit that changes too little needs no control, unless its figures will be shown.
    listed = wanted > SCREENING and (candidate.shown or any(s.surely(LEAST_RATE) for s in sides))
    for at, (side, sham) in enumerate(zip(sides, shams, strict=True)):
        if edit.leaves_seam and (listed or (wanted <= SCREENING and side.rate.count)):
            sides[at] = controlled(side, *sham)
    return _Outcome(candidate, len(havers), len(havers) / len(activations), *sides)


def _distinct(outcomes: list[_Outcome], classes: np.ndarray) -> list[list[_Outcome]]:
    """In groups that overlap, each led by its strongest, and without echoes."""
    groups: list[list[_Outcome]] = []
    for outcome in sorted(outcomes, key=lambda outcome: -outcome.decisions):
        edit = outcome.candidate.edit
        group = next((group for group in groups if _overlap(group[0].candidate.edit, edit)), None)
        if outcome.candidate.shown:
            groups.append([outcome])
        elif group is not None:
            group.append(outcome)
        elif not any(_echoes(outcome.candidate, group[0], classes) for group in groups):
            groups.append([outcome])
    return groups


def _echoes(weaker: Candidate, stronger: _Outcome, classes: np.ndarray) -> bool:
    """Whether it goes with its class mostly because it comes and goes with the stronger mark."""
    if not weaker.edit.may_echo:
        return False
    own, has = classes == weaker.label, weaker.edit.has
    link, other = (
        one.having[own].mean() - one.having[~own].mean() for one in (weaker, stronger.candidate)
    )
    gained, lost = (
        has(side.after).mean() - has(side.before).mean() for side in (stronger.put, stronger.taken)
    )
    return bool(other * (gained - lost) / 2 >= ECHO * link > 0)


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
    confirmed = outcome.surely(LEAST_RATE)
    users = tuple(sorted({number for one in group for number in one.candidate.rules}))
    return Cue(
        edit.text, decisions * confirmed, users, edit, changes, rules.class_names[label],
        outcome.samples, taken.rate, put.rate, confirmed=confirmed,
        sham=taken.sham + put.sham if taken.sham.total else None,
    )  # fmt: skip


def _trimmed(outcome: _Outcome, activations: Activations) -> _Outcome:
    """A mark that is cut down is measured again, so that its figures are its own."""
    found, taken, network = outcome.candidate, outcome.taken, activations.extractor.network
    edit = found.edit.trimmed(network, taken.before[:TRIMMING], taken.after[:TRIMMING])
    if edit is found.edit:
        return outcome
    smaller = _tried(replace(found, edit=edit), activations, CONFIRMING)
    return smaller if smaller.surely(LEAST_RATE) else outcome
