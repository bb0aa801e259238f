"""The steps of an audit."""

import math
from dataclasses import replace
from typing import Any

from rulelens.audit.columns import column_cues, column_scope
from rulelens.audit.cues import Origin
from rulelens.audit.faults import contrary, weak_spots
from rulelens.audit.findings import Audit, Subject
from rulelens.audit.groups.attributes import attributes_of
from rulelens.audit.groups.rates import compared_groups
from rulelens.audit.groups.treatment import treatments
from rulelens.audit.marks import mark_cues
from rulelens.data.samples import spread
from rulelens.extraction.record import Record
from rulelens.features.activations import Activations
from rulelens.modalities.setup import Setup
from rulelens.runtime.progress import task

# Cues are sought among so many input values, and among no fewer samples than this.
MOST_VALUES, FEWEST_SAMPLES = 2**24, 300


def audit(
    record: Record, activations: Activations, protected: Any = None, source: Any = None
) -> Audit:
    """`source` is what the samples were read from, which may hold further columns."""
    rules, editor = record.rules, activations.extractor.modality.editor
    if record.parent and not editor.has_columns:
        # Cues are closer to the network in the rules on its own features.
        hidden = activations.through(record.parent.extractor.space)
        return audit(record.parent, hidden, protected, source)
    attributes = attributes_of(protected, source, rules, activations)
    most = max(FEWEST_SAMPLES, MOST_VALUES // math.prod(activations.samples.shape[1:]))
    rows = spread(len(activations), min(most, editor.most_samples))
    few = activations.only(rows, copy=True)
    taken = [own.index for own in attributes if own.index is not None]
    effects, columns, changes = column_cues(rules, few, taken)
    scope, marks = mark_cues(rules, few)
    scope = f"{scope} {column_scope(effects)}".strip() if effects else scope
    origin = Origin(Setup.of(activations.extractor, rules.class_names), (record.model,))
    ranked = sorted([*columns, *marks], key=lambda cue: -cue.decisions)
    cues = tuple(replace(cue, origin=origin) for cue in ranked)
    found = Audit(len(activations), cues, None, None, scope, effects, Subject.of(record))
    if attributes:
        changes = {at: replace(own, rows=rows[own.rows]) for at, own in changes.items()}
        with task("Comparing the groups"):
            compared = {
                own.name: compared_groups(own, rules, activations, changes, effects)
                for own in attributes
            }
            read = [at for at, own in changes.items() if own.trial.turned.any()]
            treated = treatments(attributes, read, rules, activations)
        found = replace(found, protected=compared, treated=treated)
    if activations.labels is None:
        return found
    with task("Comparing with the labels"):
        against = (
            contrary(rules, activations, few)
            if editor.tries_evidence(few.extractor.space)
            else None
        )
        return replace(found, weak_spots=weak_spots(rules, activations), contrary=against)
