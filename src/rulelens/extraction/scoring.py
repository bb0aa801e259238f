"""From the rules that a search has found to a record with their words and their scores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rulelens.extraction.record import Record, Size, Sizes, package_versions
from rulelens.extraction.seen import TrainingSet
from rulelens.extraction.split import Split
from rulelens.models.fingerprint import fingerprint
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import Observed, Scores, curve, matches, score, with_stats
from rulelens.search.problem import Found


def record_of(
    found: Found, split: Split, class_names: tuple[str, ...],
    feature_names: Sequence[str] = (), usable: np.ndarray | None = None,
    parent: Record | None = None,
) -> Record:  # fmt: skip
    every = (rule for own in (found, *found.alternatives) for rule in own.rules)
    tested = {own.feature for rule in every for own in rule.conditions}
    whole, (training, unseen) = split.whole, split.observed(tested)
    extractor, space = whole.extractor, whole.extractor.space
    named = space.named(feature_names, whole)

    def counted(own: Found, held_back: Observed | None = None) -> RuleSet:
        rules = RuleSet(tuple(own.rules), class_names, space.n_features, named, own.model)
        return with_stats(rules, training, held_back)

    rules = space.described(counted(found, unseen), whole)
    rules, modality = extractor.modality.summarised(rules, whole, usable)
    whole.require_same_answers()
    # The fingerprint is taken as `load` will take it, from what the file keeps.
    stored = modality.installed(extractor)
    example = extractor.network.example
    whole_inputs = example.dtype != object and not (example % 1).any()
    on_training = score(rules, training, "training")
    held_out = score(rules, unseen, "held back") if unseen else None
    scores = held_out or on_training
    judged = split.unseen or split.training
    return Record(
        rules=rules,
        training=on_training,
        held_out=held_out,
        curve=curve(rules, unseen or training, scores),
        extractor=replace(stored, model=None),
        options=found.options,
        model=fingerprint(stored.network, stored.witnesses(whole_inputs)),
        versions=package_versions(),
        seen=TrainingSet.of(split.checksums),
        parent=parent,
        matches=matches(parent.rules, judged.hidden, rules, judged.features) if parent else (),
        sizes=_sizes(rules, list(map(counted, found.alternatives)), unseen or training, scores),
        broken_cues=split.broken_cues,
        cut_short=parent.cut_short if parent else (),
    )


def _sizes(
    rules: RuleSet, others: Sequence[RuleSet], observed: Observed, scores: Scores
) -> Sizes | None:
    if not others:
        return None
    sizes = tuple(Size(own.size, score(own, observed, scores.basis).fidelity) for own in others)
    return Sizes(scores.basis, scores.samples, Size(rules.size, scores.fidelity), sizes)
