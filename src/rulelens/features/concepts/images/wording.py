"""A few plain words for a concept without a name: how its crops differ from others, and where."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from rulelens.data.images.geometry import Geometry, within
from rulelens.data.samples import spread
from rulelens.features.activations import Activations
from rulelens.features.concepts.images.places import crop_at
from rulelens.features.descriptors.colours import NAMES
from rulelens.features.descriptors.frame import Frame
from rulelens.features.descriptors.measuring import Descriptors
from rulelens.rules.feature import Region
from rulelens.rules.wording import percent

if TYPE_CHECKING:
    from rulelens.features.concepts.images.space import ImageConcepts, Sighting

CROPS, USUAL_IMAGES, MOST_TRAITS = 6, 48, 2
# For a descriptor: what crops with unusually little of it are, and with unusually much.
TRAITS = {
    "brightness": ("dark", "pale"),
    "contrast": ("even", "high-contrast"),
    "fine_texture": ("smooth", "finely detailed"),
    "blotches": ("", "blotchy"),
}
EDGES = {
    "horizontal_edges": "horizontal edges",
    "vertical_edges": "vertical edges",
    "rising_edges": "slanting edges",
    "falling_edges": "slanting edges",
}
HUES = ("red", "yellow", "green", "blue")
# A trait is told if the middle crop has more, or less, of it than this share of usual crops.
UNUSUAL = 0.8
# A colour is told if it covers this share of the crops, and a hue if it leads by so much.
LEAST_SHARE, LEAST_LEAD = 0.35, 0.1
LEAST_PART = 0.03
# Edges run one way if those are this share of all.
ONE_WAY = 0.45


def amount(above: bool, below: float) -> str:
    """A bound on a concept, given the share of the images that lie below it.

    >>> amount(True, 0.92), amount(False, 0.92), amount(False, 0.001)
    ('among the 8% with most', 'not among the 8% with most', 'among the 0.1% with least')
    """
    few, end = (1 - below, "most") if below >= 0.5 else (below, "least")
    share = f"{few:.0%}" if few >= 0.01 else percent(few)
    return f"{'' if above == (end == 'most') else 'not '}among the {share} with {end}"


def descriptions(
    space: "ImageConcepts", columns: Sequence[int], activations: Activations
) -> list[str]:
    """Such as "dark, high-contrast areas in a corner"."""
    if not columns:
        return []
    geometry, rng = space.geometry, np.random.default_rng(0)
    pictures = geometry.pictures(activations.inputs(spread(len(activations), USUAL_IMAGES)))
    usual = np.array([own[within(crop_at(rng.random((7, 7)), geometry))] for own in pictures])
    whole = Frame.of(pictures)
    frame = Frame(usual.shape[1], usual.shape[2], whole.black, whole.white)
    colours = [f"{name}_share" for name in NAMES] + [f"{hue}ness" for hue in HUES]
    known = Descriptors(frame, (*TRAITS, *EDGES, *(colours if frame.true_colour else ())))
    others = dict(zip(known.keys, known.measure(usual).T, strict=True))

    def description(found: list["Sighting"]) -> str:
        middles = np.median(known.measure(np.array([own.crop for own in found])), axis=0)
        measured = dict(zip(known.keys, middles.tolist(), strict=True))
        adjectives = ", ".join(_traits(measured, others))
        place = _place([own.region for own in found], geometry)
        colour = _colour(measured)
        details = " and ".join(
            filter(None, [_parts(measured, others, colour), _edges(measured, others)])
        )
        return " ".join(
            filter(None, [adjectives, colour, "areas", details and f"with {details}", place])
        )

    return [description(space.sightings(at, CROPS, activations)) for at in columns]


def _traits(measured: dict[str, float], others: dict[str, np.ndarray]) -> list[str]:
    found: dict[str, float] = {}
    for key, words in TRAITS.items():
        beaten = (others[key] > measured[key]).mean(), (others[key] < measured[key]).mean()
        found |= {word: share for word, share in zip(words, beaten, strict=True) if word}
    ranked = sorted(found, key=lambda word: -found[word])[:MOST_TRAITS]
    return [word for word in ranked if found[word] >= UNUSUAL] or [f"fairly {ranked[0]}"]


def _parts(measured: dict[str, float], others: dict[str, np.ndarray], main: str) -> str:
    """A second colour, of which usual crops have less."""
    shares = {
        name: share
        for name in NAMES
        if name != main and (share := measured.get(f"{name}_share", 0)) >= LEAST_PART
        if (others[f"{name}_share"] < share).mean() >= UNUSUAL
    }
    return f"{max(shares, key=shares.__getitem__)} parts" if shares else ""


def _colour(measured: dict[str, float]) -> str:
    shares = {name: measured.get(f"{name}_share", 0) for name in NAMES}
    leads = {hue: measured.get(f"{hue}ness", 0) for hue in HUES}
    name, hue = max(shares, key=shares.__getitem__), max(leads, key=leads.__getitem__)
    if shares[name] >= LEAST_SHARE:
        return name
    tinged = {"red": "reddish", "blue": "bluish"}.get(hue, f"{hue}ish")
    return tinged if leads[hue] >= LEAST_LEAD else ""


def _edges(measured: dict[str, float], others: dict[str, np.ndarray]) -> str:
    key = max(EDGES, key=measured.__getitem__)
    one_way = measured[key] > ONE_WAY * sum(measured[own] for own in EDGES)
    strong = (others[key] < measured[key]).mean() >= UNUSUAL
    return EDGES[key] if one_way and strong else ""


def _place(regions: Sequence[Region], geometry: Geometry) -> str:
    """Only what is true of every crop.

    >>> _place([Region(0, 0, 3, 3), Region(6, 6, 9, 9)], Geometry(9, 9))
    'in a corner'
    """
    places = {geometry.place(*own.centre) for own in regions}
    if len(places) == 1:
        return places.pop()
    if all(len(own.split()) == 4 for own in places):
        return "in a corner"
    sides = ("top", "bottom", "left", "right")
    return next((f"at the {side}" for side in sides if all(side in own for own in places)), "")
