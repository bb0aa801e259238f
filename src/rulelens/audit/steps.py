"""The steps of an audit."""

import math
from dataclasses import replace

from rulelens.audit.columns import column_cues, column_scope
from rulelens.audit.cues import Origin
from rulelens.audit.faults import contrary, weak_spots
from rulelens.audit.findings import Audit, Subject
from rulelens.audit.marks import mark_cues
from rulelens.data.samples import spread
from rulelens.extraction.record import Record
from rulelens.features.activations import Activations
from rulelens.modalities.setup import Setup
from rulelens.runtime.progress import task

# Cues are sought among so many input values, and among no fewer samples than this.
MOST_VALUES, FEWEST_SAMPLES = 2**24, 300


def audit(record: Record, activations: Activations) -> Audit:
    rules, editor = record.rules, activations.extractor.modality.editor
    if record.parent and not editor.has_columns:
        # Cues are closer to the network in the rules on its own features.
        return audit(record.parent, activations.through(record.parent.extractor.space))
    most = max(FEWEST_SAMPLES, MOST_VALUES // math.prod(activations.samples.shape[1:]))
    few = activations.only(spread(len(activations), min(most, editor.most_samples)), copy=True)
    (effects, columns), (scope, marks) = column_cues(rules, few), mark_cues(rules, few)
    scope = f"{scope} {column_scope(effects)}".strip() if effects else scope
    origin = Origin(Setup.of(activations.extractor, rules.class_names), (record.model,))
    ranked = sorted([*columns, *marks], key=lambda cue: -cue.decisions)
    cues = tuple(replace(cue, origin=origin) for cue in ranked)
    found = Audit(len(activations), cues, None, None, scope, effects, Subject.of(record))
    if activations.labels is None:
        return found
    with task("Comparing with the labels"):
        against = contrary(rules, activations, few) if few.extractor.space.movable else None
        return replace(found, weak_spots=weak_spots(rules, activations), contrary=against)
