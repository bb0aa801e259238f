"""Which rules and cues came, went or changed between two explanations."""

import warnings
from collections.abc import Sequence

import numpy as np

from rulelens.auditing.audit import audit
from rulelens.errors import OptionError, PreprocessingWarning
from rulelens.networks.scaling import Scaling
from rulelens.record import Record
from rulelens.report.audit import Cue
from rulelens.report.comparison import Comparison, CueFate, RuleFate
from rulelens.viewing.pool import Pool

# Rules that overlap by less are different rules; by more, the same one.
LEAST_OVERLAP, SAME_OVERLAP = 0.4, 0.8
# A cue has changed when this many times as many, or as few, decisions depend on it.
CHANGE = 1.5


def compare(first: Record, before: Pool, second: Record, after: Pool) -> Comparison:
    if first.rules.class_names != second.rules.class_names:
        raise OptionError(
            "The two explanations name their classes differently, so they cannot be compared."
        )
    if len({record.route.wiring.scaling or Scaling() for record in (first, second)}) > 1:
        message = "The two explanations scale their inputs differently. Is the preprocessing right?"
        warnings.warn(message, PreprocessingWarning, stacklevel=3)
    old, new = before.observed.classes, after.observed.classes
    accuracies = None
    if before.labels is not None:
        accuracies = float((old == before.labels).mean()), float((new == before.labels).mean())
    cues = (
        audit(record, Pool(p.lens, p.samples, p.sight)).cues
        for record, p in ((first, before), (second, after))
    )
    rules = _rule_fates(first, before, second, after)
    return Comparison(len(before), float((old == new).mean()), accuracies, rules, _cue_fates(*cues))


def _rule_fates(first: Record, before: Pool, second: Record, after: Pool) -> tuple[RuleFate, ...]:
    from scipy.optimize import linear_sum_assignment

    old, new = (
        r.rules.fires(p.sight.features).astype(np.float32)
        for r, p in ((first, before), (second, after))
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


def _cue_fates(old: Sequence[Cue], new: Sequence[Cue]) -> tuple[CueFate, ...]:
    fates, left = [], list(new)
    for cue in old:
        same = next(
            (
                other
                for other in left
                if other.text == cue.text
                or (cue.mask is not None and cue.edit.overlaps(other.edit))
            ),
            None,
        )
        if same is None:
            fates.append(CueFate("went", cue.text, cue.decisions, None))
        else:
            left.remove(same)
            alike = 1 / CHANGE <= same.decisions / cue.decisions <= CHANGE
            fates.append(
                CueFate("stayed" if alike else "changed", cue.text, cue.decisions, same.decisions)
            )
    return (*fates, *(CueFate("came", cue.text, None, cue.decisions) for cue in left))
