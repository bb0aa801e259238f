"""What each feature adds to the score of the class that the model gives a sample."""

import numpy as np

from rulelens.data.samples import spread
from rulelens.features.activations import Activations
from rulelens.rules.feature import Feature

# Each value costs a run of the model.
TRIED = 16
FROM_ZERO = "Each contribution is measured against that feature at zero."
FROM_AVERAGE = "Each contribution is measured against the average over the data's values."
AS_SCORE = "Above 0 it speaks for that answer, and the further from 0, the more it weighs."
IN_ITS_UNITS = "It is in the output's own units."
FROM_TYPICAL = (
    "This rule file keeps no averages, so each contribution is measured against the median or "
    "commonest value. Give samples to compare with."
)


def contributions(
    features: dict[int, Feature], tested: list[int], sample: Activations, known: Activations | None
) -> tuple[str, dict[int, float], bool]:
    """The baseline in words, and how far each feature alone lifts the winning score above it.

    For a hidden feature that is zero, so with a linear head this is the feature times its weight:
    equation 12 of the text paper. A column or a pixel takes the data's values in turn, and the
    score is relative to the mean of all. For bands it is the output itself that is lifted, which
    the last value tells.
    """
    space, baseline, moves = sample.extractor.space, FROM_AVERAGE, []
    for index, feature in features.items() if space.movable else ():
        own = feature.distribution
        if space.from_zero:
            baseline, own = FROM_ZERO, ((0.0, 1.0),)
        elif known and space.categorical.get(index) == 0:  # None of its values is ever stored.
            own = tuple((cell, 1) for cell in known.features[spread(len(known), TRIED), index])
        elif not own and known:
            own = space.distribution(index, known)
        elif not own and index in tested:
            baseline, own = FROM_TYPICAL, ((feature.typical, 1.0),)
        moves += [(index, np.nan if value is None else value, share) for value, share in own]
    if not moves or sample.extractor.model is None:
        return "", {}, False
    places, values, weights = map(np.array, zip(*moves, strict=True))
    moved, target = space.moved(sample, places, values), sample.extractor.wiring.target
    in_units = False
    if (
        target
        and (before := target.quantities(sample.scores))
        and (after := target.quantities(moved))
    ):
        # Against the other bands, a middle one gains as much as it loses, whatever changes.
        drops = before.values[0] - after.values
        baseline, in_units = f"{baseline} {IN_ITS_UNITS}", True
    else:
        changes = sample.scores[0] - moved
        drops = changes[:, sample.classes[0]] - (0 if space.from_zero else changes.mean(1))
        baseline += f" {AS_SCORE}" * (baseline == FROM_AVERAGE)
    parts = {index: (places == index) & np.isfinite(drops) for index in features}
    shares = {
        index: float(np.average(drops[at], weights=weights[at]))
        for index, at in parts.items()
        if at.any()
    }
    return baseline, shares, in_units
