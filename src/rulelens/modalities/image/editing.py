"""What an audit tries in images, and what a repair can be told to take out."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rulelens.data.images.geometry import Geometry
from rulelens.errors import OptionError
from rulelens.features.activations import Activations
from rulelens.features.extractor import FeatureExtractor
from rulelens.modalities.editing import Editor
from rulelens.modalities.edits import Candidate, Edit
from rulelens.modalities.image.cues.concepts import concept_candidates
from rulelens.modalities.image.cues.fixed import RegionEdit, fixed_candidates
from rulelens.modalities.image.cues.looks import (
    Brightness,
    Contrast,
    Grain,
    Look,
    Sharpness,
    Tint,
    look_candidates,
)
from rulelens.modalities.image.cues.moving import moving_candidates
from rulelens.modalities.image.cues.patches import ImageMark
from rulelens.modalities.image.cues.stripes import Stripes
from rulelens.rules.ruleset import RuleSet

# A smaller image has no room for a texture, or for a mark to move in.
LEAST_SIDE = 8


@dataclass(frozen=True)
class ImageEditor(Editor):
    geometry: Geometry

    has_columns, noun, examples, most_samples = False, "possible cue", 2, 4000
    scope = (
        "Looked for marks that stay or move about, and for a tint, brightness, contrast, blur, "
        "grain or stripes all over the image. Tried {tried}, by taking each out of images that "
        "have it and putting it into others. {listed}, beyond what a sham edit does. This cannot "
        "see the shape of a large object, and may miss a mark whose own shape varies."
    )

    def candidates(self, rules: RuleSet, activations: Activations) -> list[Candidate]:
        geometry, classes = self.geometry, activations.classes
        if not np.ptp(classes):
            return []
        images, looks = activations.inputs(slice(None)), self._looks
        found = list(concept_candidates(rules, activations))
        found += fixed_candidates(geometry, images, rules, activations)
        if min(geometry.height, geometry.width) >= LEAST_SIDE:
            found += moving_candidates(geometry, images, classes)
            looks.append(Stripes(geometry))
        return [*found, *look_candidates(looks, images, classes)]

    def named(self, cue: Any, extractor: FeatureExtractor) -> tuple[str, Edit]:
        if isinstance(cue, str):
            return self._named_look(cue)
        given, height, width = np.asarray(cue), self.geometry.height, self.geometry.width
        mask = np.zeros((height, width), bool)
        if given.shape == mask.shape:
            mask = given.astype(bool)
        elif given.shape == (4,) and given.dtype.kind in "iu":
            top, left, bottom, right = given.tolist()
            inside = 0 <= top <= bottom < height and 0 <= left <= right < width
            mask[top : bottom + 1, left : right + 1] = inside
        if not mask.any():
            raise OptionError(
                f"A region is a mask of {height} x {width}, or (top, left, bottom, right) inside "
                "the image."
            )
        edit = RegionEdit(self.geometry, mask)
        return edit.text, edit

    def carried(self, edit: Edit, extractor: FeatureExtractor) -> Edit | None:
        if not isinstance(edit, ImageMark):
            return None
        fits = replace(edit.geometry, channels_last=self.geometry.channels_last) == self.geometry
        return replace(edit, geometry=self.geometry) if fits else None

    @property
    def _looks(self) -> list[Look]:
        """Those that such images have, and that a name alone defines."""
        geometry = self.geometry
        looks: list[Look] = [Brightness(geometry), Contrast(geometry)]
        if geometry.channels > 1:
            looks.append(Tint(geometry))
        if min(geometry.height, geometry.width) >= LEAST_SIDE:
            looks += [Sharpness(geometry), Grain(geometry)]
        return looks

    def _named_look(self, name: str) -> tuple[str, Edit]:
        looks = {look.kind: look for look in self._looks}
        if name not in looks:
            raise OptionError(
                f"These images have no cue called {name!r}. Give a region, a cue from an audit, "
                f"or one of: {', '.join(looks)}."
            )
        return looks[name].text, looks[name].with_margin()
