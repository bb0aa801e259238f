"""Confirming cues on the network itself, by taking them out of samples and putting them in."""

import math
from dataclasses import dataclass, replace

import numpy as np

from rulelens.auditing.candidates import (
    FEWEST_SAMPLES,
    Candidate,
    column_candidates,
    phrase_candidates,
)
from rulelens.auditing.regions import region_candidates, region_text, trimmed
from rulelens.meaning.edits import ColumnEdit, PhraseEdit, RegionEdit
from rulelens.progress import task
from rulelens.report.audit import Change, Cue
from rulelens.report.example import Example
from rulelens.report.pictures import Dot
from rulelens.report.reason import marked
from rulelens.rules.feature import Region
from rulelens.rules.rule import wilson_low
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.wording import value_text
from rulelens.viewing.gallery import Gallery
from rulelens.viewing.pool import Pool

MOST_CUES = 10
# All candidates are tried on a few samples, and the best of them on many more.
SCREENING, CONFIRMING, SHORTLIST = 40, 400, 30
TRIMMING = 6
# Input values in one trial, which bounds it for large images.
TRIAL_VALUES = 2**22
# An edit must surely change this share of the decisions.
LEAST_RATE = 0.05


def find_cues(rules: RuleSet, pool: Pool) -> tuple[Cue, ...]:
    route = pool.lens.route
    finder = (
        region_candidates
        if route.canvas
        else phrase_candidates
        if route.words
        else column_candidates
    )
    trials = Trials(rules, pool)
    with task("Looking for cues"):
        candidates = [candidate for candidate in finder(rules, pool) if trials.possible(candidate)]
    with task("Trying them on the network", len(candidates) + SHORTLIST) as advance:
        screened = []
        for candidate in candidates:
            screened.append((trials.run(candidate, SCREENING).decisions, candidate))
            advance(1)
        screened.sort(key=lambda pair: -pair[0])
        confirmed = []
        for _, candidate in screened[:SHORTLIST]:
            outcome = trials.run(candidate, CONFIRMING)
            confirmed += [outcome] * outcome.sure
            advance(1)
    return _merged(confirmed, trials)


@dataclass(frozen=True)
class _Side:
    """Some samples before and after one edit, and which of them gained or lost the class."""

    before: np.ndarray
    after: np.ndarray
    classes: tuple[np.ndarray, np.ndarray]
    moved: np.ndarray
    sham: int
    """How many a like edit moves that neither adds nor removes the cue."""

    @property
    def _net(self) -> int:
        return max(int(self.moved.sum()) - self.sham, 0)

    @property
    def rate(self) -> float:
        return self._net / len(self.moved)

    @property
    def sure(self) -> bool:
        return wilson_low(self._net, len(self.moved)) >= LEAST_RATE


@dataclass(frozen=True)
class _Outcome:
    candidate: Candidate
    samples: int
    share: float
    taken: _Side
    put: _Side

    @property
    def decisions(self) -> float:
        return self.share * (self.taken.rate + self.put.rate) / 2

    @property
    def sure(self) -> bool:
        return self.taken.sure or self.put.sure


@dataclass(frozen=True)
class Trials:
    rules: RuleSet
    pool: Pool

    def possible(self, candidate: Candidate) -> bool:
        return min(map(len, self._sides(candidate))) >= FEWEST_SAMPLES

    def run(self, candidate: Candidate, count: int) -> _Outcome:
        pool, edit, label = self.pool, candidate.edit, candidate.label
        count = min(count, max(count // 4, TRIAL_VALUES // math.prod(pool.samples.shape[1:])))
        rng = np.random.default_rng(count)
        havers, others = self._sides(candidate)
        sides = []
        for own, donors, change in ((havers, others, edit.take), (others, havers, edit.put)):
            rows = rng.permutation(own)[:count]
            before, old = pool.inputs(rows), pool.observed.classes[rows]
            after = change(before, pool.inputs(rng.choice(donors, len(rows))), rng)
            new, sham = self._classes(after), old
            # Pasting leaves a seam, which may sway the network whatever was pasted.
            if isinstance(edit, RegionEdit):
                sham = self._classes(change(before, pool.inputs(rng.choice(own, len(rows))), rng))
            moved, swayed = ((old == label) != (found == label) for found in (new, sham))
            sides.append(_Side(before, after, (old, new), moved, int(swayed.sum())))
        return _Outcome(candidate, len(havers), len(havers) / len(pool), *sides)

    def cue(self, outcome: _Outcome) -> Cue:
        found, sides = outcome.candidate, {"taken out": outcome.taken, "put in": outcome.put}
        if isinstance(found.edit, RegionEdit):
            pair = outcome.taken.before[:TRIMMING], outcome.taken.after[:TRIMMING]
            edit = trimmed(found.edit, self.pool.lens.network, *pair)
            found = replace(found, edit=edit, text=region_text(edit))
        changes = [
            Change(
                action,
                *(
                    self._example(found, x[row], c[row])
                    for x, c in zip((side.before, side.after), side.classes, strict=True)
                ),
            )
            for action, side in sides.items()
            for row in np.flatnonzero(side.moved)[: 2 if self.pool.lens.route.canvas else 1]
        ]
        return Cue(
            found.text, self.rules.class_names[found.label], outcome.samples, outcome.taken.rate,
            outcome.put.rate, outcome.decisions, found.rules, found.edit, tuple(changes),
        )  # fmt: skip

    def _classes(self, inputs: np.ndarray) -> np.ndarray:
        return self.pool.lens.network.forward(inputs)[1].argmax(1)

    def _sides(self, candidate: Candidate) -> tuple[np.ndarray, np.ndarray]:
        own = self.pool.observed.classes == candidate.label
        return np.flatnonzero(candidate.having & own), np.flatnonzero(~candidate.having & ~own)

    def _example(self, found: Candidate, sample: np.ndarray, label: int) -> Example:
        edit, example = found.edit, Example(self.rules.class_names[label], None)
        match edit:
            case RegionEdit():
                rows, columns = np.nonzero(edit.mask)
                box = Region(
                    int(rows.min()), int(columns.min()), int(rows.max()) + 1, int(columns.max()) + 1
                )
                picture = Gallery(self.rules, self.pool).dotted(
                    edit.canvas.pictures(sample[None])[0], []
                )
                return replace(
                    example, picture=replace(picture, dots=(Dot(*box.centre, "both", box),))
                )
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
            case ColumnEdit():
                value = value_text(
                    self.rules.feature(edit.index), float(sample.ravel()[edit.index])
                )
                return replace(example, cells=(f"{found.text} is {value}",))


def _merged(outcomes: list[_Outcome], trials: Trials) -> tuple[Cue, ...]:
    """One cue for each group that overlaps, with the decisions of every class that it serves."""
    groups: list[list[_Outcome]] = []
    for outcome in sorted(outcomes, key=lambda outcome: -outcome.decisions):
        edit = outcome.candidate.edit
        group = next((group for group in groups if group[0].candidate.edit.overlaps(edit)), None)
        groups.append([outcome]) if group is None else group.append(outcome)
    cues = []
    for group in groups:
        best = {outcome.candidate.label: outcome for outcome in reversed(group)}
        speaker = group[0]
        if isinstance(speaker.candidate.edit, RegionEdit):
            # The lack of a mark speaks for the other classes. The mark is what fewer images have.
            strong = [one for one in best.values() if 3 * one.decisions >= group[0].decisions]
            speaker = min(strong, key=lambda one: one.candidate.having.sum())
        rules = tuple(sorted({number for outcome in group for number in outcome.candidate.rules}))
        decisions = sum(outcome.decisions for outcome in best.values())
        cues.append(replace(trials.cue(speaker), decisions=decisions, rules=rules))
    return tuple(sorted(cues, key=lambda cue: -cue.decisions)[:MOST_CUES])
