"""From rules on image concepts to the same rules with suggested names."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import numpy as np

from rulelens.data.samples import spread
from rulelens.errors import OptionError
from rulelens.features.activations import Activations
from rulelens.naming.choosing import Likeness
from rulelens.naming.embedding import Embedder
from rulelens.rules.concept import Concept
from rulelens.rules.ruleset import RuleSet
from rulelens.runtime.files import FilePath

# For each concept, and from random places. Each takes about half a second on one core.
CROPS, BACKGROUND = 8, 24
MOST_CANDIDATES = 10_000


def general_names() -> list[str]:
    lines = files(__package__).joinpath("names.txt").read_text("utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def checked_candidates(candidates: Iterable[str] | None) -> list[str] | None:
    if candidates is None:
        return None
    listed = [candidates] if isinstance(candidates, str) else list(candidates)
    if wrong := [name for name in listed if not isinstance(name, str) or not name.strip()]:
        raise OptionError(f"A candidate is a phrase such as 'a ruler', not {wrong[0]!r}.")
    if not 0 < len(listed) <= MOST_CANDIDATES:
        raise OptionError(f"Give 1 to {MOST_CANDIDATES:,} candidates, not {len(listed):,}.")
    return list(dict.fromkeys(name.strip() for name in listed))


def named(
    rules: RuleSet, kept: Activations, candidates: Iterable[str] | None, model: FilePath
) -> RuleSet:
    """A name that the user has given stays. An earlier suggestion is replaced, or dropped."""
    candidates, crops = checked_candidates(candidates), crops_of(rules, kept)
    if not crops:
        return rules
    # The general names always take part, or a single candidate would win every time.
    names = list(dict.fromkeys([*(candidates or ()), *general_names()]))
    found = likeness(crops, kept, rules, names, Embedder.opened(model))
    features = dict(rules.features)
    for index in crops:
        best, feature = found.suggestion(index, range(len(candidates or names))), features[index]
        name, by = ("", "") if best is None else (names[best], _credit(model))
        concept = replace(feature.concept or Concept(), suggested=name, suggested_by=by)
        features[index] = replace(feature, concept=concept)
    return replace(rules, features=features)


def crops_of(rules: RuleSet, kept: Activations) -> dict[int, list[np.ndarray]]:
    """For each concept that is shown, and that the user has not named."""
    viewer = kept.extractor.modality.viewer
    concepts = [index for index, own in sorted(rules.features.items()) if own.concept]
    sides = {index: viewer.crops(index, rules.feature(index), CROPS, kept) for index in concepts}
    if not any(sides.values()):
        raise OptionError(
            f"Only concepts in images can be named, and these rules test "
            f"{kept.extractor.space.subject}. For a network on images, use features='concepts'."
        )
    return {
        index: list(map(_coloured, own[0]))
        for index, own in sides.items()
        if own and own[0] and not rules.feature(index).alias
    }


def likeness(
    crops: dict[int, list[np.ndarray]], kept: Activations, rules: RuleSet, names: list[str],
    embedder: Embedder,
) -> Likeness:  # fmt: skip
    own = [crop for some in crops.values() for crop in some]
    background = list(_background(kept, rules, own))
    owners = [index for index, some in crops.items() for _ in some] + [-1] * len(background)
    vectors = embedder.pictures(own + background)
    return Likeness.of(vectors, np.array(owners), embedder.phrases(names))


def _background(kept: Activations, rules: RuleSet, like: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Crops from random places, of the same sizes."""
    rng, inputs = np.random.default_rng(0), kept.inputs(spread(len(kept), BACKGROUND))
    for picture in kept.extractor.modality.viewer.pictures(rules, [], kept, inputs):
        image = _coloured(picture.values)
        size = np.minimum(like[rng.integers(len(like))].shape[:2], image.shape[:2])
        top, left = rng.integers(image.shape[:2] - size + 1)
        yield image[top : top + size[0], left : left + size[1]]


def _coloured(picture: np.ndarray) -> np.ndarray:
    return picture if picture.ndim == 3 else np.stack([picture] * 3, -1)


def _credit(model: FilePath) -> str:
    """A rule file is shared, so it gets a folder's name without the way to it."""
    return Path(model).resolve().name if Path(model).is_dir() else str(model)
