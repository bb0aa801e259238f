"""Which rules and cues came, went or changed between two explanations."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rulelens.audit.balancing import Balancer, carried_over
from rulelens.audit.comparison import Comparison, CueFate, Fate, RuleFate
from rulelens.audit.cues import CONFIRMING, trial_size
from rulelens.audit.edits import ColumnEdit, RegionEdit
from rulelens.audit.findings import Audit, Cue
from rulelens.audit.steps import audit
from rulelens.data.samples import spread
from rulelens.errors import OptionError, PreprocessingWarning
from rulelens.extraction.record import Record
from rulelens.features.activations import Activations
from rulelens.models.scaling import Scaling
from rulelens.rules.rate import Rate

# Rules that overlap by less are different rules; by more, the same one.
LEAST_OVERLAP, SAME_OVERLAP = 0.4, 0.8
# A cue has changed, or come or gone, when it turns so many times as many answers, or as few.
CHANGE, GONE = 1.5, 10


def compare(first: Record, before: Activations, second: Record, after: Activations) -> Comparison:
    if first.rules.class_names != second.rules.class_names:
        raise OptionError(
            "The two explanations name their classes differently, so they cannot be compared."
        )
    if len({record.extractor.wiring.scaling or Scaling() for record in (first, second)}) > 1:
        message = "The two explanations scale their inputs differently. Is the preprocessing right?"
        warnings.warn(message, PreprocessingWarning, stacklevel=3)
    old, new = before.observed.classes, after.observed.classes
    accuracies = None
    if before.labels is not None:
        accuracies = float((old == before.labels).mean()), float((new == before.labels).mean())
    sides = [
        (audit(record, replace(activations, labels=None)), activations)
        for record, activations in ((first, before), (second, after))
    ]
    rules = _rule_fates(first, before, second, after)
    return Comparison(len(before), float((old == new).mean()), accuracies, rules, _cue_fates(sides))


def _rule_fates(
    first: Record, before: Activations, second: Record, after: Activations
) -> tuple[RuleFate, ...]:
    from scipy.optimize import linear_sum_assignment

    old, new = (
        r.rules.fires(p.features).astype(np.float32) for r, p in ((first, before), (second, after))
    )
    labels = [np.array([rule.label for rule in record.rules]) for record in (first, second)]
    both = old.T @ new
    overlaps = both / np.maximum(old.sum(0)[:, None] + new.sum(0) - both, 1)
    overlaps *= labels[0][:, None] == labels[1]
    paired = linear_sum_assignment(overlaps * (overlaps >= LEAST_OVERLAP), maximize=True)
    partners = {
        int(a): int(b) for a, b in zip(*paired, strict=True) if overlaps[a, b] >= LEAST_OVERLAP
    }

    names, fates = first.rules.class_names, []
    for at, label in enumerate(labels[0]):
        partner = partners.get(at)
        overlap = float(overlaps[at].max() if partner is None else overlaps[at, partner])
        fate = "went" if partner is None else "stayed" if overlap >= SAME_OVERLAP else "changed"
        fates.append(RuleFate(fate, names[label], at, partner, int(old[:, at].sum()), overlap))  # type: ignore[arg-type]
    for at in sorted(set(range(len(labels[1]))) - set(partners.values())):
        overlap = float(overlaps[:, at].max())
        fates.append(
            RuleFate("came", names[labels[1][at]], None, at, int(new[:, at].sum()), overlap)
        )
    return tuple(sorted(fates, key=lambda fate: -fate.samples))


def _cue_fates(sides: Sequence[tuple[Audit, Activations]]) -> tuple[CueFate, ...]:
    """Every cue of either model is tried on both: an audit's silence is no measurement."""
    old, new = (found.cues for found, _ in sides)
    cues = [*old, *(cue for cue in new if not any(_same(cue, other) for other in old))]
    fates = []
    for cue in cues:
        before, after = (_reliance(cue, *side) for side in sides)
        fate: Fate = "stayed"
        if not (before.total and after.total):
            fate = "went" if before.total else "came"
        elif before.exceeds(after) and before.share >= CHANGE * after.share:
            fate = "went" if before.share >= GONE * after.share else "changed"
        elif after.exceeds(before) and after.share >= CHANGE * before.share:
            fate = "came" if after.share >= GONE * before.share else "changed"
        fates.append(CueFate(fate, cue.text, before, after))
    return tuple(fates)


def _same(cue: Cue, other: Cue) -> bool:
    if isinstance(cue.edit, RegionEdit):
        return cue.edit.overlaps(other.edit)
    return cue.text == other.text


def _reliance(cue: Cue, found: Audit, activations: Activations) -> Rate:
    edit = carried_over(cue, activations.extractor)
    if edit is None:
        return Rate()
    if isinstance(edit, ColumnEdit):
        return list(found.columns.values())[edit.index]
    samples = activations.samples[spread(len(activations), trial_size(activations, CONFIRMING))]
    return Balancer(activations.extractor, samples, (edit,)).trial(np.arange(len(samples))).rate()
