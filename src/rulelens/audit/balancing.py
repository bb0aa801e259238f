"""Samples in which some cues no longer predict any class."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rulelens.audit.edits import ColumnEdit, Edit, PhraseEdit, RegionEdit, other_values, widened
from rulelens.audit.findings import Cue
from rulelens.audit.regions import region_text
from rulelens.data.images.geometry import within
from rulelens.data.samples import Samples
from rulelens.data.tables.columns import is_nameless
from rulelens.errors import OptionError
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.trials import Trial, classes_of, column_values
from rulelens.rules.feature import Region

VALUES_AT_ONCE = 2**22


@dataclass(frozen=True)
class Balancer:
    extractor: FeatureExtractor
    samples: Samples
    edits: tuple[Edit, ...]

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        return self.extractor.conform(self.samples[rows])

    def copies(self, rows: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Two copies of each sample. For each cue, one of the two has it and the other does not.

        A column gets a random sample's value in one, and another value in the other. A region that
        was only named gets the pixels of a random sample in both.
        """
        first = second = self.inputs(rows)
        for edit, (having, other) in zip(self.edits, self._sources, strict=True):
            swap = (rng.random(len(rows)) < 0.5).reshape(-1, *[1] * (first.ndim - 1))
            first, second = np.where(swap, second, first), np.where(swap, first, second)
            if isinstance(edit, ColumnEdit):
                values = rng.choice(having, len(rows))
                first = edit.set(first, values)
                at, others = other_values(values, other, rng)
                values[at] = others
                second = edit.set(second, values)
            else:
                first = edit.put(first, self.inputs(rng.choice(having, len(rows))), rng)
                second = edit.take(second, self.inputs(rng.choice(other, len(rows))), rng)
        return first, second

    def parts(self, rows: np.ndarray) -> list[np.ndarray]:
        values = len(rows) * math.prod(self.samples.shape[1:])
        return np.array_split(rows, min(len(rows), math.ceil(values / VALUES_AT_ONCE)))

    def trial(self, rows: np.ndarray) -> Trial:
        """The model's answers for the two copies of these samples."""
        rng, network = np.random.default_rng(0), self.extractor.network
        found = [
            [classes_of(network, copy) for copy in self.copies(part, rng)]
            for part in self.parts(rows)
        ]
        return Trial(*np.hstack(found))

    @cached_property
    def _sources(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For a column, its cells and its values. Else the donors with and without the cue."""
        everyone, found = np.arange(len(self.samples)), []
        for edit in self.edits:
            batches = self.extractor.batches(self.samples)
            if isinstance(edit, ColumnEdit):
                cells = np.concatenate([edit.cells(batch).astype(float) for batch in batches])
                found.append((cells, column_values(self.extractor, edit.index, cells)))
                continue
            having = np.concatenate([edit.has(batch) for batch in batches])
            parted = having.any() and not having.all()
            found.append((everyone[having], everyone[~having]) if parted else (everyone, everyone))
        return found


def as_edit(cue: Any, extractor: FeatureExtractor) -> tuple[str, Edit]:
    """A cue from an audit, or a phrase, region or column that the user has named."""
    route = extractor
    if isinstance(cue, Cue):
        if (carried := carried_over(cue, extractor)) is None:
            raise OptionError(
                f"The cue {cue.text!r} was found on another model, and this one has no such "
                "column, word or size of image. Audit this model, and pass its own cues."
            )
        if isinstance(carried, RegionEdit):
            # A pixel more on each side, since any of a mark that is left would go on predicting.
            return cue.text, carried.remasked(widened(carried.mask))
        return cue.text, carried
    if route.words:
        ids = [
            at
            for at in route.words.ids_of(str(cue), extractor.modality.tokenizer)
            if at not in route.words.marks
        ]
        if not ids or not route.words.real(np.array(ids)).all():
            raise OptionError(f"The phrase {cue!r} has a word that the model does not know.")
        return str(cue), PhraseEdit(route.words, tuple(ids))
    if route.geometry:
        edit = RegionEdit(route.geometry, _mask(cue, route.geometry.height, route.geometry.width))
        return region_text(edit), edit
    names = _column_names(extractor)
    index = names.index(cue) if isinstance(cue, str) and cue in names else cue
    if isinstance(index, int | np.integer) and 0 <= index < len(names):
        return names[index], ColumnEdit(int(index), names[index], len(names))
    raise OptionError(
        f"There is no column {cue!r}. Give its name or its index; a phrase needs a vocabulary."
    )


def carried_over(cue: Cue, extractor: FeatureExtractor) -> Edit | None:
    """The same column, words or pixels in the samples of any model. None if they have no such."""
    edit, words, geometry = cue.edit, extractor.words, extractor.geometry
    if isinstance(edit, RegionEdit):
        fits = (
            geometry
            and replace(geometry, channels_last=edit.geometry.channels_last) == edit.geometry
        )
        return replace(edit, geometry=geometry) if geometry and fits else None
    if isinstance(edit, PhraseEdit):
        tokens = [edit.words.vocabulary[at] for at in edit.ids]
        if words is None or not set(tokens) <= set(words.vocabulary):
            return None
        same = words.vocabulary == edit.words.vocabulary
        return PhraseEdit(words, edit.ids if same else tuple(map(words.vocabulary.index, tokens)))
    names = [] if words or geometry else _column_names(extractor)
    if is_nameless(names) or is_nameless([edit.name]):
        return edit if len(names) == edit.among else None
    return ColumnEdit(names.index(edit.name), edit.name, len(names)) if edit.name in names else None


def _column_names(extractor: FeatureExtractor) -> list[str]:
    columns, count = extractor.columns, math.prod(extractor.wiring.input_shape)
    return columns.names if columns else [f"feature {at}" for at in range(count)]


def _mask(region: Any, height: int, width: int) -> np.ndarray:
    given, mask = np.asarray(region), np.zeros((height, width, 1), bool)
    if given.shape == (height, width) and given.any():
        return given.astype(bool)
    if given.shape == (4,) and given.dtype.kind in "iu":
        top, left, bottom, right = given.tolist()
        if 0 <= top <= bottom < height and 0 <= left <= right < width:
            mask[within(Region(top, left, bottom + 1, right + 1))] = True
            return mask[:, :, 0]
    raise OptionError(
        f"A region is a mask of {height} x {width}, or (top, left, bottom, right) inside the image."
    )
