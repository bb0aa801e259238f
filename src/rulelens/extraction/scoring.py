"""From the rules that a search has found to a record with their words and their scores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rulelens.extraction.record import Record, package_versions
from rulelens.extraction.seen import TrainingSet
from rulelens.extraction.split import Split
from rulelens.models.fingerprint import fingerprint
from rulelens.options import Options
from rulelens.rules.model import RuleModel, Vote
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import curve, matches, score, with_stats


def record_of(
    found: Sequence[Rule], split: Split, class_names: tuple[str, ...], options: Options,
    feature_names: Sequence[str] = (), usable: np.ndarray | None = None,
    parent: Record | None = None, model: RuleModel | None = None,
) -> Record:  # fmt: skip
    whole, (training, unseen) = split.whole, split.observed()
    extractor, space = whole.extractor, whole.extractor.space
    named = space.named(feature_names, whole)
    rules = RuleSet(tuple(found), class_names, space.n_features, named, model or Vote())
    rules = space.described(with_stats(rules, training, unseen), whole)
    rules, modality = extractor.modality.summarised(rules, whole, usable)
    whole.require_same_answers()
    # The fingerprint is taken as `load` will take it, from what the file keeps.
    stored = modality.installed(extractor)
    whole_inputs = not (extractor.network.example % 1).any()
    on_training = score(rules, training, "training")
    held_out = score(rules, unseen, "held back") if unseen else None
    judged = split.unseen or split.training
    return Record(
        rules=rules,
        training=on_training,
        held_out=held_out,
        curve=curve(rules, unseen or training, held_out or on_training),
        extractor=replace(stored, model=None),
        options=options,
        model=fingerprint(stored.network, stored.witnesses(whole_inputs)),
        versions=package_versions(),
        seen=TrainingSet.of(split.checksums),
        parent=parent,
        matches=matches(parent.rules, judged.hidden, rules, judged.features) if parent else (),
    )
