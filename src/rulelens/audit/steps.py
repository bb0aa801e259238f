"""The steps of an audit."""

import math
from dataclasses import dataclass, replace

from rulelens.audit.columns import column_cues
from rulelens.audit.cues import find_cues
from rulelens.audit.faults import contrary, weak_spots
from rulelens.audit.findings import Audit, Subject, column_scope
from rulelens.data.samples import spread
from rulelens.errors import DataError
from rulelens.extraction.record import Record
from rulelens.features.activations import Activations
from rulelens.modalities.setup import Setup
from rulelens.models.fingerprint import Fingerprint
from rulelens.rules.rate import Rate
from rulelens.runtime.progress import task

# Cues are sought among so many input values, and among no fewer samples than this.
MOST_VALUES, FEWEST_SAMPLES, MOST_IMAGES = 2**24, 300, 4000


@dataclass(frozen=True)
class Origin:
    """How samples reach some models, which `repair` then need not be told."""

    setup: Setup
    models: tuple[Fingerprint, ...]


def audit(record: Record, activations: Activations) -> Audit:
    route = record.extractor
    if record.parent and (route.geometry or route.words):
        # Cues are closer to the network in the rules on its own features.
        return audit(record.parent, activations.through(record.parent.extractor.space))
    if not (route.geometry or route.words or route.view):
        raise DataError(
            "An audit speaks of columns, regions or phrases, but these rules test hidden features "
            "of neither an image nor a text. Trace them first, or extract them with a vocabulary."
        )
    most = max(FEWEST_SAMPLES, MOST_VALUES // math.prod(activations.samples.shape[1:]))
    few = activations.only(
        spread(len(activations), min(most, MOST_IMAGES) if route.geometry else most), copy=True
    )
    effects: dict[str, Rate] = {}
    if route.geometry or route.words:
        scope, cues = find_cues(record.rules, few)
    else:
        effects, cues = column_cues(record.rules, few)
        scope = column_scope(effects)
    origin = Origin(Setup.of(activations.extractor, record.rules.class_names), (record.model,))
    cues = tuple(replace(cue, origin=origin) for cue in cues)
    found = Audit(len(activations), cues, None, None, scope, effects, Subject.of(record))
    if activations.labels is None:
        return found
    with task("Comparing with the labels"):
        against = contrary(record.rules, few if route.words else activations)
        return replace(found, weak_spots=weak_spots(record.rules, activations), contrary=against)
