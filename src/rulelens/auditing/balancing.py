"""Samples in which some cues no longer predict any class."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rulelens.auditing.regions import region_text
from rulelens.data.samples import Samples
from rulelens.errors import OptionError
from rulelens.meaning.canvas import within
from rulelens.meaning.edits import ColumnEdit, Edit, PhraseEdit, RegionEdit, widened
from rulelens.report.audit import Cue
from rulelens.rules.feature import Region
from rulelens.viewing.lens import Lens


@dataclass(frozen=True)
class Balancer:
    lens: Lens
    samples: Samples
    edits: tuple[Edit, ...]

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        return self.lens.conform(self.samples[rows])

    def copies(self, rows: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Two copies of each sample. For each cue, one of the two has it and the other does not.

        A column, or a region that was only named, gets the values of a random sample in both.
        """
        first = second = self.inputs(rows)
        for edit, (havers, others) in zip(self.edits, self._donors, strict=True):
            swap = (rng.random(len(rows)) < 0.5).reshape(-1, *[1] * (first.ndim - 1))
            first, second = np.where(swap, second, first), np.where(swap, first, second)
            first = edit.put(first, self.inputs(rng.choice(havers, len(rows))), rng)
            second = edit.take(second, self.inputs(rng.choice(others, len(rows))), rng)
        return first, second

    @cached_property
    def _donors(self) -> list[tuple[np.ndarray, np.ndarray]]:
        everyone, found = np.arange(len(self.samples)), []
        for edit in self.edits:
            if isinstance(edit, RegionEdit) and edit.signs is not None:
                having = np.concatenate(
                    [edit.has(batch) for batch in self.lens.batches(self.samples)]
                )
                if having.any() and not having.all():
                    found.append((everyone[having], everyone[~having]))
                    continue
            found.append((everyone, everyone))
        return found


def as_edit(cue: Any, lens: Lens) -> tuple[str, Edit]:
    """A cue from an audit, or a phrase, region or column that the user has named."""
    route = lens.route
    if isinstance(cue, Cue) and isinstance(cue.edit, RegionEdit):
        # A pixel more on each side, since any of a mark that is left would go on predicting.
        return cue.text, cue.edit.remasked(widened(cue.edit.mask))
    if isinstance(cue, Cue):
        return cue.text, cue.edit
    if route.words:
        ids = [
            at for at in route.words.ids_of(str(cue), lens.tokenizer) if at not in route.words.marks
        ]
        if not ids or not route.words.real(np.array(ids)).all():
            raise OptionError(f"The phrase {cue!r} has a word that the model does not know.")
        return str(cue), PhraseEdit(route.words, tuple(ids))
    if route.canvas:
        edit = RegionEdit(route.canvas, _mask(cue, route.canvas.height, route.canvas.width))
        return region_text(edit), edit
    count = int(np.prod(route.wiring.input_shape))
    names = route.columns.names if route.columns else [f"feature {at}" for at in range(count)]
    if isinstance(cue, str) and cue in names:
        return cue, ColumnEdit(names.index(cue))
    if isinstance(cue, int | np.integer) and 0 <= cue < count:
        return names[cue], ColumnEdit(int(cue))
    raise OptionError(
        f"There is no column {cue!r}. Give its name or its index; a phrase needs a vocabulary."
    )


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
