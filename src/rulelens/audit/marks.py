"""Confirming marks on the model, by taking them out and putting them in."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from rulelens.audit.cues import Change, Cue
from rulelens.audit.mark_trials import (
    CONFIRMING,
    LEAST_RATE,
    SCREENING,
    Outcome,
    Side,
    sides_of,
    trial_size,
    tried,
)
from rulelens.audit.merging import distinct
from rulelens.features.activations import Activations
from rulelens.modalities.edits import Candidate
from rulelens.modalities.showing import Example
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.wording import plural
from rulelens.runtime.progress import task

SHORTLIST, TRIMMING = 30, 6
# One that surely changes this share is on the shortlist, however few samples have it.
STRONG_RATE = 0.25
# A rule uses a mark if that makes it fire on this share of the edited samples.
LEAST_USE = 0.1

LISTED = f"Those are listed for which either edit surely changes {LEAST_RATE:.0%} of the answers"


def mark_cues(rules: RuleSet, activations: Activations) -> tuple[str, list[Cue]]:
    """What was tried, in words, and what the model confirms."""
    editor = activations.extractor.modality.editor
    if not editor.scope:
        return "", []
    with task("Looking for cues"):
        found = editor.candidates(rules, activations)
        candidates = [one for one in found if _can_be_tried(one, activations)]
    with task("Trying them on the model", 2 * len(candidates)) as advance:
        outcomes = []
        for candidate in _shortlist(candidates, activations, advance):
            outcomes.append(tried(candidate, activations, CONFIRMING))
            advance(1)
        scope = editor.scope.format(tried=plural(len(candidates), editor.noun), listed=LISTED)
        listed = [one for one in outcomes if one.confirmed or one.candidate.shown]
        groups = distinct(listed, activations)
        return scope, [_cue(group, rules, activations) for group in groups]


def _can_be_tried(candidate: Candidate, activations: Activations) -> bool:
    """What the rules show already needs no more samples to be named again."""
    enough = len if candidate.shown else activations.shared
    return all(map(enough, sides_of(candidate, activations)))


def _shortlist(
    candidates: list[Candidate], activations: Activations, advance: Callable[[int], object]
) -> list[Candidate]:
    listed, screened = [one for one in candidates if one.shown], []
    for candidate in candidates:
        if not candidate.shown:
            outcome = tried(candidate, activations, SCREENING)
            screened.append((outcome.decisions, outcome.surely(STRONG_RATE), candidate))
        advance(1)
    screened.sort(key=lambda entry: -entry[0])
    for rank, (decisions, strong, candidate) in enumerate(screened):
        listed += [candidate] * ((rank < SHORTLIST and decisions > 0) or strong)
    advance(len(candidates) - len(listed))
    return listed


def _cue(group: list[Outcome], rules: RuleSet, activations: Activations) -> Cue:
    """The strongest of a group, ranked by all the classes that the group serves."""
    outcome, modality = _trimmed(group[0], activations), activations.extractor.modality
    edit, label = outcome.candidate.edit, outcome.candidate.label
    taken, put = outcome.taken, outcome.put

    def shown(side: Side, row: int) -> Iterator[Example]:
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
    users = tuple(sorted({number for one in group for number in _users(one, rules, activations)}))
    return Cue(
        edit.text, decisions * outcome.confirmed, users, edit, changes, rules.class_names[label],
        outcome.samples, taken.rate, put.rate, confirmed=outcome.confirmed,
        sham=taken.sham + put.sham if taken.sham.total else None,
    )  # fmt: skip


def _users(outcome: Outcome, rules: RuleSet, activations: Activations) -> Iterable[int]:
    """The rules that suggested it, or else those that its edits switch on and off."""
    if outcome.candidate.rules is not None:
        return outcome.candidate.rules
    extractor, taken, put = activations.extractor, outcome.taken, outcome.put
    space, count = extractor.space, trial_size(activations, SCREENING) // 2

    def fires(*parts: np.ndarray) -> np.ndarray:
        batch = np.concatenate([part[:count] for part in parts])
        found = space.of(batch) if space.on_input else space.measure(extractor.network, batch)[0]
        return rules.fires(found).mean(0)

    gains = fires(taken.before, put.after) - fires(taken.after, put.before)
    return np.flatnonzero(gains >= LEAST_USE).tolist()


def _trimmed(outcome: Outcome, activations: Activations) -> Outcome:
    """A mark that is cut down is measured again, so that its figures are its own."""
    found, taken, network = outcome.candidate, outcome.taken, activations.extractor.network
    edit = found.edit.trimmed(network, taken.before[:TRIMMING], taken.after[:TRIMMING])
    if edit is found.edit:
        return outcome
    smaller = tried(replace(found, edit=edit), activations, CONFIRMING)
    return smaller if smaller.confirmed else outcome
