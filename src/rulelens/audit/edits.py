"""Putting a cue into samples, and taking it out. Samples are in the model's own layout."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rulelens.data.images.geometry import Geometry
from rulelens.data.texts.vocabulary import Vocabulary

# An image has a mark when this share of the mark's values lie past their thresholds.
LEAST_MATCH = 0.7
NEARLY_ALWAYS = 0.85


@dataclass(frozen=True, eq=False)
class RegionEdit:
    """Pixels are replaced by another image's, shifted to the brightness around them."""

    geometry: Geometry
    mask: np.ndarray
    signs: np.ndarray | None = None
    """For each masked pixel and channel: 1 if the cue is a high value, -1 if a low one, else 0."""
    thresholds: np.ndarray | None = None

    def has(self, images: np.ndarray) -> np.ndarray:
        """All do, where the region was only named and nobody has said what in it is the cue."""
        if self.signs is None or self.thresholds is None:
            return np.ones(len(images), bool)
        past = self.signs * (self.geometry.pictures(images)[:, self.mask] - self.thresholds) >= 0
        return past[:, self.signs != 0].mean(1) >= LEAST_MATCH

    def put(self, images: np.ndarray, donors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        changed = np.array(images, order="C")
        pictures, sources = self.geometry.pictures(changed), self.geometry.pictures(donors)
        patch = sources[:, self.mask].astype(np.float32)
        # Pasted as it is, a patch from a darker image would itself be a mark.
        if (ring := self._ring).any():
            patch += (np.median(pictures[:, ring], axis=1) - np.median(sources[:, ring], axis=1))[
                :, None
            ]
        ends = min(images.min(), donors.min()), max(images.max(), donors.max())
        pictures[:, self.mask] = patch.clip(*ends)
        return changed

    take = put

    @cached_property
    def _ring(self) -> np.ndarray:
        return widened(self.mask) & ~self.mask

    def remasked(self, mask: np.ndarray) -> "RegionEdit":
        """On more pixels, or fewer. Added ones are edited, but do not count for `has`."""
        if self.signs is None or self.thresholds is None:
            return replace(self, mask=mask)
        signs, thresholds = np.zeros((2, *mask.shape, self.geometry.channels))
        signs[self.mask], thresholds[self.mask] = self.signs, self.thresholds
        return replace(self, mask=mask, signs=signs[mask], thresholds=thresholds[mask])

    def overlaps(self, other: "Edit") -> bool:
        if not isinstance(other, RegionEdit) or other.mask.shape != self.mask.shape:
            return False
        return bool(3 * (self.mask & other.mask).sum() >= min(self.mask.sum(), other.mask.sum()))


@dataclass(frozen=True)
class ColumnEdit:
    index: int
    name: str
    among: int
    """The number of columns."""

    def cells(self, rows: np.ndarray) -> np.ndarray:
        return rows.reshape(len(rows), self.among)[:, self.index]

    def set(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        changed = np.array(rows, order="C")
        self.cells(changed)[:] = values
        return changed


def other_values(
    own: np.ndarray, values: np.ndarray, rng: np.random.Generator | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Places in `own`, each with one of the sorted `values` that it is not.

    Each place comes with all of those in turn or, given `rng`, once with a random one.

    >>> [part.tolist() for part in other_values(np.array([2, np.nan]), np.array([1, 2]))]
    [[0, 1, 1], [1, 1, 2]]
    """
    first, beyond = (np.searchsorted(values, own, side) for side in ("left", "right"))
    counts = len(values) - (beyond - first)
    if rng is None:
        at, picks = np.nonzero(np.arange(len(values)) < counts[:, None])
    else:
        at = np.flatnonzero(counts)
        picks = rng.integers(counts[at])
    return at, values[picks + (picks >= first[at]) * (beyond - first)[at]]


@dataclass(frozen=True)
class PhraseEdit:
    words: Vocabulary
    ids: tuple[int, ...]

    def has(self, texts: np.ndarray) -> np.ndarray:
        return self._starts(texts).sum(1) > 0

    def put(self, texts: np.ndarray, donors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """At a random place among the words. A full text is cut as the model's own texts are."""
        changed, words = self.take(texts, donors, rng), self.words
        for text in changed:
            used = np.flatnonzero(text != words.padding)
            first, end = (used[0], used[-1] + 1) if len(used) else (0, 0)
            own = text[first:] if words.pad_left and len(used) else text[:end]
            kept = words.cut(tuple(own.tolist()), max(len(text) - len(self.ids), 0))
            real = np.flatnonzero(words.real(np.array(kept, int)))
            at = int(rng.integers(real[0], real[-1] + 2)) if len(real) else words.opening
            longer = (*kept[:at], *self.ids, *kept[at:])[: len(text)]
            gap = [words.padding or 0] * (len(text) - len(longer))
            text[:] = (*gap, *longer) if words.pad_left else (*longer, *gap)
        return changed

    def take(self, texts: np.ndarray, donors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The rest of the text closes up."""
        changed = np.array(texts)
        for text, inside in zip(changed, self._inside(texts), strict=True):
            if inside.any():
                gap = np.full(inside.sum(), self.words.padding or 0)
                text[:] = (
                    np.r_[gap, text[~inside]] if self.words.pad_left else np.r_[text[~inside], gap]
                )
        return changed

    def extended(self, texts: np.ndarray) -> "PhraseEdit":
        """With the words that nearly always stand beside it, as in a signature."""
        edit, texts = self, np.pad(texts[self.has(texts)], ((0, 0), (1, 1)), constant_values=-1)
        for leftwards in (False, True):
            while len(edit.ids) < texts.shape[1] - 2:
                rows, starts = np.nonzero(edit._starts(texts))
                beside = texts[rows, starts - 1 if leftwards else starts + len(edit.ids)]
                words, counts = np.unique(
                    beside[self.words.real(beside) & (beside >= 0)], return_counts=True
                )
                if counts.max(initial=0) < max(NEARLY_ALWAYS * len(rows), 2):
                    break
                word = int(words[counts.argmax()])
                edit = replace(edit, ids=(word, *edit.ids) if leftwards else (*edit.ids, word))
        return edit

    def overlaps(self, other: "Edit") -> bool:
        if not isinstance(other, PhraseEdit):
            return False
        ours, theirs = ({e.words.vocabulary[at] for at in e.ids} for e in (self, other))
        return ours <= theirs or theirs <= ours

    def _starts(self, texts: np.ndarray) -> np.ndarray:
        places = max(texts.shape[1] - len(self.ids) + 1, 0)
        return np.all([texts[:, at : at + places] == t for at, t in enumerate(self.ids)], axis=0)

    def _inside(self, texts: np.ndarray) -> np.ndarray:
        starts, inside = self._starts(texts), np.zeros(texts.shape, bool)
        for at in range(len(self.ids)):
            inside[:, at : at + starts.shape[1]] |= starts
        return inside


def widened(mask: np.ndarray, pixels: int = 1) -> np.ndarray:
    from scipy.ndimage import binary_dilation

    return binary_dilation(mask, np.ones((3, 3)), pixels)


Edit = RegionEdit | ColumnEdit | PhraseEdit
