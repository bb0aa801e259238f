"""Where in an image some rules look, as a map and in words."""

from collections.abc import Iterator, Mapping

import numpy as np

from rulelens.data.images.geometry import Geometry, within
from rulelens.features.space import FeatureSpace
from rulelens.modalities.pictures import Picture
from rulelens.modalities.showing import Focus
from rulelens.rules.feature import Region
from rulelens.rules.ruleset import RuleSet

GLOW, STRONGEST_GLOW, DIMMING, NO_IMAGE = (255, 150, 0), 0.85, 0.6, 70
# A place is named if it gets this many times its share of the weight, and nearly the most of all.
CLEARLY_MORE, NEARLY, MOST_PLACES = 1.25, 0.8, 3
# Single pixels are blurred by this share of the image's side, so that their neighbourhoods show.
BLUR = 0.03


def focus(
    geometry: Geometry, space: FeatureSpace, rules: RuleSet, weights: Mapping[int, float],
    backdrop: Picture | None,
) -> Focus | None:  # fmt: skip
    """Each feature's weight is spread over the pixels that it measures."""
    from scipy.ndimage import gaussian_filter

    heat = np.zeros((geometry.height, geometry.width))
    for index, weight in weights.items():
        if (mask := space.mask(index)) is None:
            mask, region = np.zeros(heat.shape, bool), space.region(index, rules.feature(index))
            if region and not space.on_input:
                region = _middle(region)
            mask[within(region or geometry.whole)[:2]] = True
        heat += weight * mask / mask.sum()
    if np.allclose(heat / (heat.max() or 1), heat.any()):
        return None
    means = {name: heat[mask].mean() for name, mask in _places(geometry)}
    least = max(CLEARLY_MORE * heat.mean(), NEARLY * max(means.values()))
    places = [name for name in sorted(means, key=lambda own: -means[own]) if means[name] >= least]
    listed = " and ".join(filter(None, [", ".join(places[:-1]), *places[-1:]]))
    said = f"most {listed}" if 0 < len(places) <= MOST_PLACES else "in many places"
    heat = gaussian_filter(heat, BLUR * max(heat.shape))
    glow = STRONGEST_GLOW * ((heat - heat.min()) / np.ptp(heat))[..., None]
    under = DIMMING * np.atleast_3d(backdrop.values) if backdrop else NO_IMAGE
    picture = Picture(np.round(under + glow * (np.array(GLOW) - under)).astype(np.uint8))
    return Focus(picture, said)


def _middle(field: Region) -> Region:
    """Wide receptive fields all overlap in the image's centre, which would always seem to count."""
    down, across = (field.bottom - field.top) // 3, (field.right - field.left) // 3
    return Region(field.top + down, field.left + across, field.bottom - down, field.right - across)


def _places(geometry: Geometry) -> Iterator[tuple[str, np.ndarray]]:
    """The ninths of the image."""
    rows, columns = (
        np.array_split(np.arange(side), min(side, 3)) for side in (geometry.height, geometry.width)
    )
    for down in rows:
        for across in columns:
            mask = np.zeros((geometry.height, geometry.width), bool)
            mask[np.ix_(down, across)] = True
            yield geometry.place(down.mean(), across.mean()), mask
