"""A few plain words for a concept without a name: what sets its crops apart, and where."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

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
    from rulelens.features.concepts.images.space import ImageConcepts

CROPS, USUAL_IMAGES, USUAL_TRAITS, MORE_TRAITS = 12, 48, 2, 2
# For a descriptor: what crops with unusually little of it are, and with unusually much.
TRAITS = {
    "brightness": ("dark", "pale"),
    "contrast": ("even", "high-contrast"),
    "fine_texture": ("smooth", "finely detailed"),
    "blotches": ("", "blotchy"),
}
LINES = "thin_dark_lines"
EDGES = {
    "horizontal_edges": "horizontal edges",
    "vertical_edges": "vertical edges",
    "rising_edges": "slanting edges",
    "falling_edges": "slanting edges",
}
HUES = {"red": "reddish", "yellow": "yellowish", "green": "greenish", "blue": "bluish"}
# A trait is told if the middle crop has more, or less, of it than this share of usual crops.
UNUSUAL = 0.8
# From this share on, it is told where nothing else would set a concept apart.
FAIRLY = 0.6
# A colour is told if it covers this share of the crops, and a hue if it leads by so much.
LEAST_SHARE, LEAST_LEAD = 0.35, 0.1
LEAST_PART = 0.03
# Crops are greyish if their channels differ by less.
LEAST_COLOUR = 0.15
# Edges run one way if those are this share of all.
ONE_WAY = 0.45
# A place is told if it is that of this share of the crops.
MOSTLY = 0.75
FEW = 0.15


def amount(above: bool, below: float) -> str:
    """A bound on a concept, given the share of the images that lie below it.

    >>> amount(True, 0.92), amount(False, 0.92), amount(False, 0.001)
    ('among the 8% with most', 'not among the 8% with most', 'among the 0.1% with least')
    >>> amount(True, 0.48), amount(False, 0.48)
    ('among the 52% with most', 'among the 48% with least')
    """
    # "Not among" is easily read only of a few.
    from_top = above if FEW < below < 1 - FEW else below >= 0.5
    few, end = (1 - below, "most") if from_top else (below, "least")
    share = f"{few:.0%}" if few >= 0.01 else percent(few)
    return f"{'' if above == (end == 'most') else 'not '}among the {share} with {end}"


class Trait(NamedTuple):
    """Something that is true of a concept's crops, and of few others."""

    key: str
    slot: Literal["lines", "adjective", "colour", "detail"]
    words: str
    slight: bool = False


def descriptions(
    space: "ImageConcepts", columns: Sequence[int], activations: Activations
) -> list[str]:
    """Such as "thin dark lines on pale areas". What all the images have, none is told by."""
    if not columns:
        return []
    geometry, rng = space.geometry, np.random.default_rng(0)
    pictures = geometry.pictures(activations.inputs(spread(len(activations), USUAL_IMAGES)))
    crops = np.array([own[within(crop_at(rng.random((7, 7)), geometry))] for own in pictures])
    whole = Frame.of(pictures)
    frame = Frame(crops.shape[1], crops.shape[2], whole.black, whole.white)
    colours = [*(f"{name}_share" for name in NAMES), *(f"{hue}ness" for hue in HUES)]
    colours = [*colours, "colourfulness"] if frame.true_colour else []
    known = Descriptors(frame, (*TRAITS, LINES, *EDGES, *colours))
    found = [space.sightings(at, CROPS, activations) for at in columns]
    middles = [np.median(known.measure(np.array([one.crop for one in own])), 0) for own in found]
    usual = known.measure(crops)
    # Traits are ranked by how far they stand out among the other concepts too.
    among = np.vstack([usual, *middles])
    centre, deviation = np.median(among, 0), among.std(0).clip(1e-9)

    def ranked(middle: np.ndarray) -> list[Trait]:
        measured, lower, higher, apart = (
            dict(zip(known.keys, own.tolist(), strict=True))
            for own in (
                middle, (usual < middle).mean(0), (usual > middle).mean(0),
                abs(middle - centre) / deviation,
            )
        )  # fmt: skip
        return sorted(
            _traits(measured, lower, higher), key=lambda own: (own.slight, -apart[own.key])
        )

    traits = list(map(ranked, middles))
    clear = [sum(not one.slight and one.slot != "colour" for one in own) for own in traits]
    counts = np.clip(clear, 1, USUAL_TRAITS).tolist()
    places = [_place([one.region for one in own], geometry) for own in found]
    for _ in range(1 + MORE_TRAITS):
        said = list(map(_phrase, traits, counts, places))
        counts = [count + (said.count(own) > 1) for count, own in zip(counts, said, strict=True)]
    return said


def _traits(
    measured: dict[str, float], lower: dict[str, float], higher: dict[str, float]
) -> Iterator[Trait]:
    """`lower` and `higher` are the shares of usual crops with less, and with more."""
    much = {key for key in measured if lower[key] >= UNUSUAL}
    for key, (little, more) in TRAITS.items():
        words, share = max((more, lower[key]), (little, higher[key]), key=lambda own: own[1])
        if words and share >= FAIRLY:
            yield Trait(key, "adjective", "fairly " * (share < UNUSUAL) + words, share < UNUSUAL)
    if LINES in much:
        yield Trait(LINES, "lines", "thin dark lines")
    way = max(EDGES, key=measured.__getitem__)
    if way in much and measured[way] > ONE_WAY * sum(measured[own] for own in EDGES):
        yield Trait(way, "detail", EDGES[way])
    for name in NAMES:
        if (key := f"{name}_share") in much and measured[key] >= LEAST_SHARE:
            yield Trait(key, "colour", name)
        elif key in much and measured[key] >= LEAST_PART:
            yield Trait(key, "detail", f"{name} parts")
    for hue, tinged in HUES.items():
        if (key := f"{hue}ness") in much and measured[key] >= LEAST_LEAD:
            yield Trait(key, "colour", tinged)
    if higher.get(key := "colourfulness", 0) >= UNUSUAL and measured[key] < LEAST_COLOUR:
        yield Trait(key, "colour", "greyish")


def _phrase(traits: list[Trait], count: int, place: str) -> str:
    """From the first colour, and so many of the other traits."""
    colour = next((own.words for own in traits if own.slot == "colour"), "")
    told = [own for own in traits if own.slot != "colour"][:count]
    lines, adjectives, details = (
        [own.words for own in told if own.slot == slot] for slot in ("lines", "adjective", "detail")
    )
    look = " ".join(filter(None, [", ".join(adjectives), colour]))
    ground = (
        f"{look} areas" if look else "" if lines else "areas" if told else "average-looking areas"
    )
    words = " on ".join(filter(None, [*lines, ground]))
    having = f"with {' and '.join(details)}" if details else ""
    return " ".join(filter(None, [words, having, place]))


def _place(regions: Sequence[Region], geometry: Geometry) -> str:
    """The narrowest that holds for most of the crops.

    >>> corners = [Region(0, 0, 3, 3), Region(6, 6, 9, 9), Region(0, 6, 3, 9)]
    >>> [_place(own, Geometry(9, 9)) for own in (corners, [*corners, Region(3, 3, 6, 6)])]
    ['in a corner', 'mostly in a corner']
    """
    places = [geometry.place(*own.centre) for own in regions]
    counts = Counter(places)
    counts["in a corner"] = sum(len(own.split()) == 4 for own in places)
    for side in ("top", "bottom", "left", "right"):
        counts.pop(words := f"at the {side}", None)
        counts[words] = sum(side in own for own in places)
    told = (own for own in counts if counts[own] >= MOSTLY * len(places))
    return next(("mostly " * (counts[own] < len(places)) + own for own in told), "")
