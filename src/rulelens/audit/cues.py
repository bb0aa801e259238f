"""Confirming regions and phrases on the model, by taking them out and putting them in."""

import math
from dataclasses import dataclass, replace

import numpy as np

from rulelens.audit.candidates import Candidate, phrase_candidates, shared
from rulelens.audit.edits import PhraseEdit, RegionEdit
from rulelens.audit.findings import Change, Cue
from rulelens.audit.regions import region_candidates, region_text, trimmed
from rulelens.features.activations import Activations
from rulelens.features.trials import Trial
from rulelens.modalities.showing import Example, marked
from rulelens.report.terminal import plural
from rulelens.rules.feature import Region
from rulelens.rules.rate import Rate
from rulelens.rules.ruleset import RuleSet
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
REGION_SCOPE = (
    "Tried {}, where the images of some rule stand out: each was pasted over in images that have "
    f"it, and pasted into others. {LISTED}, beyond what a sham patch from a like image does. This "
    "cannot see a mark that moves about, a tint, blur or texture of the whole image, or the shape "
    "of a large object."
)
PHRASE_SCOPE = (
    "Tried {} that the rules respond to: each was deleted from texts that have it, and inserted "
    f"into others. {LISTED}. This cannot see wording that no rule responds to or that under five "
    "texts share, nor the length, style or word order of a text."
)


def find_cues(rules: RuleSet, activations: Activations) -> tuple[str, tuple[Cue, ...]]:
    """What was tried in these images or texts, in words, and what the model confirms."""
    finder, noun, scope = (
        (region_candidates, "small region", REGION_SCOPE)
        if activations.extractor.geometry
        else (phrase_candidates, "phrase", PHRASE_SCOPE)
    )
    trials = Trials(rules, activations)
    with task("Looking for cues"):
        candidates = [
            candidate for candidate in finder(rules, activations) if trials.possible(candidate)
        ]
    with task("Trying them on the network", 2 * len(candidates)) as advance:
        screened = []
        for candidate in candidates:
            outcome = trials.run(candidate, SCREENING)
            screened.append((outcome.decisions, outcome.surely(STRONG_RATE), candidate))
            advance(1)
        screened.sort(key=lambda entry: -entry[0])
        confirmed = []
        for rank, (_, strong, candidate) in enumerate(screened):
            if rank < SHORTLIST or strong:
                outcome = trials.run(candidate, CONFIRMING)
                confirmed += [outcome] * outcome.surely(LEAST_RATE)
            advance(1)
        return scope.format(plural(len(candidates), noun)), _merged(confirmed, trials)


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


@dataclass(frozen=True)
class Trials:
    rules: RuleSet
    activations: Activations

    def possible(self, candidate: Candidate) -> bool:
        return all(shared(rows, self.activations) for rows in self._sides(candidate))

    def run(self, candidate: Candidate, count: int) -> _Outcome:
        activations, edit, label = self.activations, candidate.edit, candidate.label
        count, network = trial_size(activations, count), activations.extractor.network
        rng = np.random.default_rng(count)
        havers, others = self._sides(candidate)
        sides = []
        for own, donors, change in ((havers, others, edit.take), (others, havers, edit.put)):
            rows = rng.permutation(own)[:count]
            before, old = activations.inputs(rows), activations.observed.classes[rows]
            after = change(before, activations.inputs(rng.choice(donors, len(rows))), rng)
            trial, sham = Trial.run(network, old, after), Rate()
            # Pasting leaves a seam, which may sway the network whatever was pasted.
            if isinstance(edit, RegionEdit):
                alike = change(before, activations.inputs(rng.choice(own, len(rows))), rng)
                sham = Trial.run(network, old, alike).rate(label)
            sides.append(_Side(before, after, trial, trial.rate(label), sham))
        return _Outcome(candidate, len(havers), len(havers) / len(activations), *sides)

    def cue(self, outcome: _Outcome) -> Cue:
        outcome = self._trimmed(outcome)
        found, taken, put = outcome.candidate, outcome.taken, outcome.put
        changes = [
            Change(
                action,
                self._example(found, side.before[row], side.trial.old[row]),
                self._example(found, side.after[row], side.trial.new[row]),
            )
            for action, side in (("taken out", taken), ("put in", put))
            for row in np.flatnonzero(side.trial.crossed(found.label))[
                : 2 if self.activations.extractor.geometry else 1
            ]
        ]
        return Cue(
            found.text, self.rules.class_names[found.label], outcome.samples, taken.rate, put.rate,
            outcome.decisions, found.rules, found.edit, tuple(changes),
            sham=taken.sham + put.sham if taken.sham.total else None,
        )  # fmt: skip

    def _trimmed(self, outcome: _Outcome) -> _Outcome:
        """A region that is cut down is measured again, so that its figures are its own."""
        found = outcome.candidate
        if not isinstance(found.edit, RegionEdit):
            return outcome
        pair = outcome.taken.before[:TRIMMING], outcome.taken.after[:TRIMMING]
        edit = trimmed(found.edit, self.activations.extractor.network, *pair)
        if np.array_equal(edit.mask, found.edit.mask):
            return outcome
        smaller = self.run(replace(found, edit=edit, text=region_text(edit)), CONFIRMING)
        return smaller if smaller.surely(LEAST_RATE) else outcome

    def _sides(self, candidate: Candidate) -> tuple[np.ndarray, np.ndarray]:
        own = self.activations.observed.classes == candidate.label
        return np.flatnonzero(candidate.having & own), np.flatnonzero(~candidate.having & ~own)

    def _example(self, found: Candidate, sample: np.ndarray, label: int) -> Example:
        edit, example = found.edit, Example(self.rules.class_names[label], None)
        match edit:
            case RegionEdit():
                rows, columns = np.nonzero(edit.mask)
                box = Region(
                    int(rows.min()), int(columns.min()), int(rows.max()) + 1, int(columns.max()) + 1
                )
                viewer = self.activations.extractor.modality.viewer
                return viewer.marked(sample, box, example.network, self.activations)
            case PhraseEdit():
                width = len(edit.ids)
                spans = [
                    ((at, at + width), 1.0)
                    for at in range(len(sample))
                    if tuple(sample[at : at + width]) == edit.ids
                ]
                return replace(
                    example, text=marked(edit.words.shown(edit.words.tokens(sample)), spans)
                )


def _merged(outcomes: list[_Outcome], trials: Trials) -> tuple[Cue, ...]:
    """The strongest of each group that overlaps, ranked by all the classes that they serve."""
    groups: list[list[_Outcome]] = []
    for outcome in sorted(outcomes, key=lambda outcome: -outcome.decisions):
        edit = outcome.candidate.edit
        group = next((group for group in groups if group[0].candidate.edit.overlaps(edit)), None)
        groups.append([outcome]) if group is None else group.append(outcome)
    cues = []
    for group in groups:
        best = {outcome.candidate.label: outcome for outcome in reversed(group)}
        rules = tuple(sorted({number for outcome in group for number in outcome.candidate.rules}))
        decisions = sum(outcome.decisions for outcome in best.values())
        cues.append(replace(trials.cue(group[0]), decisions=decisions, rules=rules))
    return tuple(sorted(cues, key=lambda cue: -cue.decisions))
