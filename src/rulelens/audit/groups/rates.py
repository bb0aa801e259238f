"""The answers and errors of each group, and which way its answers turn."""

from collections.abc import Mapping

import numpy as np

from rulelens.audit.columns import Changes
from rulelens.audit.findings import Group, Protected
from rulelens.audit.groups.attributes import Attribute
from rulelens.audit.groups.proxies import proxies
from rulelens.features.activations import Activations
from rulelens.rules.rate import Rate
from rulelens.rules.ruleset import RuleSet
from rulelens.runtime.privacy import is_shared


def compared_groups(
    attribute: Attribute, rules: RuleSet, activations: Activations,
    changes: Mapping[int, Changes], effects: Mapping[str, Rate],
) -> Protected:  # fmt: skip
    own = None if attribute.index is None else changes[attribute.index]
    groups = (
        _group(text, attribute.members == number, rules.class_names, activations, own)
        for number, text in enumerate(attribute.groups)
    )
    found = proxies(attribute, rules, activations, effects)
    return Protected(attribute.name, tuple(groups), own.trial.rate() if own else None, found)


def _group(
    text: str, rows: np.ndarray, names: tuple[str, ...], activations: Activations,
    changes: Changes | None,
) -> Group:  # fmt: skip
    classes, errors, missed, turned = activations.classes[rows], None, {}, {}
    answers = {name: Rate.of(classes == at) for at, name in enumerate(names)}
    if activations.labels is not None:
        labels = activations.labels[rows]
        errors = Rate.of(wrong := classes != labels)
        by_label = {name: Rate.of(wrong[labels == at]) for at, name in enumerate(names)}
        missed = {name: own if is_shared(own.total) else Rate() for name, own in by_label.items()}
    if changes:
        trial, among = changes.trial, rows[changes.rows]
        counts = np.bincount(trial.new[trial.turned & among], minlength=len(names)).tolist()
        total = trial.rate(among=among).total
        turned = {name: Rate(count, total) for name, count in zip(names, counts, strict=True)}
    return Group(text, len(classes), answers, errors, missed, turned)
