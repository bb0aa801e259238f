"""The steps of an audit."""

import math
from dataclasses import dataclass, replace

from rulelens.auditing.columns import column_cues
from rulelens.auditing.cues import find_cues
from rulelens.auditing.faults import contrary, weak_spots
from rulelens.data.samples import spread
from rulelens.errors import DataError
from rulelens.networks.fingerprint import Fingerprint
from rulelens.opening.models import Setup
from rulelens.progress import task
from rulelens.record import Record
from rulelens.report.audit import Audit, Subject, column_scope
from rulelens.report.rate import Rate
from rulelens.viewing.pool import Pool

# Cues are sought among so many input values, and among no fewer samples than this.
MOST_VALUES, FEWEST_SAMPLES, MOST_IMAGES = 2**24, 300, 4000


@dataclass(frozen=True)
class Origin:
    """How samples reach some models, which `repair` then need not be told."""

    setup: Setup
    models: tuple[Fingerprint, ...]


def audit(record: Record, pool: Pool) -> Audit:
    route = record.route
    if record.parent and (route.canvas or route.words):
        # Cues are closer to the network in the rules on its own features.
        return audit(record.parent, pool.through(replace(pool.lens, route=record.parent.route)))
    if not (route.canvas or route.words or route.view):
        raise DataError(
            "An audit speaks of columns, regions or phrases, but these rules test hidden features "
            "of neither an image nor a text. Trace them first, or extract them with a vocabulary."
        )
    most = max(FEWEST_SAMPLES, MOST_VALUES // math.prod(pool.samples.shape[1:]))
    few = pool.only(spread(len(pool), min(most, MOST_IMAGES) if route.canvas else most), copy=True)
    effects: dict[str, Rate] = {}
    if route.canvas or route.words:
        scope, cues = find_cues(record.rules, few)
    else:
        effects, cues = column_cues(record.rules, few)
        scope = column_scope(effects)
    origin = Origin(Setup.of(pool.lens, record.rules.class_names), (record.model,))
    cues = tuple(replace(cue, origin=origin) for cue in cues)
    found = Audit(len(pool), cues, None, None, scope, effects, Subject.of(record))
    if pool.labels is None:
        return found
    with task("Comparing with the labels"):
        against = contrary(record.rules, few if route.words else pool)
        return replace(found, weak_spots=weak_spots(record.rules, pool), contrary=against)
