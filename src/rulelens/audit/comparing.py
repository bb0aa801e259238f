"""Which rules and cues came, went or changed between two explanations."""

import warnings
from dataclasses import replace

import numpy as np

from rulelens.audit.balancing import Balancer
from rulelens.audit.cues import Cue
from rulelens.audit.findings import Audit
from rulelens.audit.mark_trials import CONFIRMING, trial_size
from rulelens.audit.outcomes import Comparison, CueFate, Fate, RuleFate
from rulelens.audit.steps import audit
from rulelens.data.samples import spread
from rulelens.errors import OptionError, PreprocessingWarning
from rulelens.extraction.record import Record
from rulelens.features.activations import Activations
from rulelens.modalities.columns import ColumnEdit
from rulelens.models.scaling import Scaling
from rulelens.rules.rate import Rate
from rulelens.rules.ruleset import RuleSet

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
    old, new = before.classes, after.classes
    accuracies = None
    if before.labels is not None:
        accuracies = float((old == before.labels).mean()), float((new == before.labels).mean())
    audits = audit(first, replace(before, labels=None)), audit(second, replace(after, labels=None))
    cues = _cue_fates(*audits, before, after)
    rules = _rule_fates(first.rules, before, second.rules, after)
    return Comparison(len(before), float((old == new).mean()), accuracies, rules, cues)


def _rule_fates(
    first: RuleSet, before: Activations, second: RuleSet, after: Activations
) -> tuple[RuleFate, ...]:
    from scipy.optimize import linear_sum_assignment

    old = first.fires(before.features).astype(np.float32)
    new = second.fires(after.features).astype(np.float32)
    labels = [_outcomes(rules) for rules in (first, second)]
    both = old.T @ new
    overlaps = both / np.maximum(old.sum(0)[:, None] + new.sum(0) - both, 1)
    overlaps *= labels[0][:, None] == labels[1]
    paired = linear_sum_assignment(overlaps * (overlaps >= LEAST_OVERLAP), maximize=True)
    partners = {a: b for a, b in np.transpose(paired).tolist() if overlaps[a, b] >= LEAST_OVERLAP}

    names, fates = [*first.class_names, *(f"not {name}" for name in first.class_names)], []
    for at, label in enumerate(labels[0]):
        partner = partners.get(at)
        overlap = float(overlaps[at].max() if partner is None else overlaps[at, partner])
        fate: Fate = "stayed" if overlap >= SAME_OVERLAP else "changed"
        fate = "went" if partner is None else fate
        fates.append(RuleFate(fate, names[label], at, partner, int(old[:, at].sum()), overlap))
    for at in sorted(set(range(len(labels[1]))) - set(partners.values())):
        outcome, overlap = names[labels[1][at]], float(overlaps[:, at].max())
        fates.append(RuleFate("came", outcome, None, at, int(new[:, at].sum()), overlap))
    return tuple(sorted(fates, key=lambda fate: -fate.samples))


def _outcomes(rules: RuleSet) -> np.ndarray:
    """The class that each rule speaks for; or, counting on, the one of many that it is against."""
    count, labels = len(rules.class_names), np.array([rule.label for rule in rules])
    against = [(rule.points or 0) < 0 for rule in rules]
    return np.where(against, 1 - labels if count == 2 else count + labels, labels)


def _cue_fates(first: Audit, second: Audit, *samples: Activations) -> tuple[CueFate, ...]:
    """Every cue of either model is tried on both: an audit's silence is no measurement."""
    added = [cue for cue in second.cues if not any(cue.edit.same(old.edit) for old in first.cues)]
    fates = []
    for cue in (*first.cues, *added):
        before, after = _reliance(cue, first, samples[0]), _reliance(cue, second, samples[1])
        fate: Fate = "stayed"
        if not (before.total and after.total):
            fate = "went" if before.total else "came"
        elif before.exceeds(after) and before.share >= CHANGE * after.share:
            fate = "went" if before.share >= GONE * after.share else "changed"
        elif after.exceeds(before) and after.share >= CHANGE * before.share:
            fate = "came" if after.share >= GONE * before.share else "changed"
        fates.append(CueFate(fate, cue.text, before, after))
    return tuple(fates)


def _reliance(cue: Cue, found: Audit, activations: Activations) -> Rate:
    extractor = activations.extractor
    if (edit := extractor.modality.editor.carried(cue.edit, extractor)) is None:
        return Rate()
    if isinstance(edit, ColumnEdit):  # The audit has measured every column.
        return list(found.columns.values())[edit.index]
    samples = activations.samples[spread(len(activations), trial_size(activations, CONFIRMING))]
    return Balancer(extractor, samples, (edit,)).trial(np.arange(len(samples))).rate()
