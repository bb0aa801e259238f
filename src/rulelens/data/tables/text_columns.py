"""A table with free text, whose matrix has a further column for each of some words."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rulelens.data.tables.codebook import Codebook
from rulelens.data.tables.columns import Columns, as_frame, is_frame
from rulelens.data.texts.rewriting import rewritten
from rulelens.rules.words import words_of


def codebook_for(columns: Columns, met: Mapping[int, Any] | None = None) -> Codebook:
    return (WordCodebook if columns.sources else Codebook)(columns, met or {})


@dataclass(frozen=True, eq=False)
class WordCodebook(Codebook):
    """The words' columns come last. Where one disagrees with its text, decoding edits the text.

    So all that changes a table's columns can change its words. A gap leaves the word as it is.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return WordCodebook, (self.columns, self.met)

    def read(
        self, table: Any, needed: Collection[int] | None = None
    ) -> tuple[Codebook, np.ndarray]:
        columns = self.columns.revealed(as_frame(table).columns if is_frame(table) else ())
        if columns is not self.columns:
            return replace(self, columns=columns).read(table, needed)
        needed = None if needed is None else {columns.sources.get(at, at) for at in needed}
        plain, matrix = self._plain.read(table, needed)
        frame = plain.aligned(table, needed)
        flags = [_flags(frame.iloc[:, at], words) for at, words in self._words.items()]
        own = self if plain is self._plain else replace(self, met=plain.met)
        return own, np.hstack([matrix, *flags])

    def decode(self, matrix: np.ndarray) -> Any:
        table, start = self._plain.decode(matrix[:, : self._width]), self._width
        for at, words in self._words.items():
            cells = table.iloc[:, at] if is_frame(table) else table[:, at]
            texts, wanted = np.array(cells, object), matrix[:, start : start + len(words)]
            _, firsts, kinds = np.unique(matrix[:, at], return_index=True, return_inverse=True)
            changes, names = wanted - _flags(texts[firsts], words)[kinds], np.array([*words])
            for row in np.flatnonzero((abs(changes) > 0.5).any(1)):
                text = texts[row] if isinstance(texts[row], str) else ""
                gained, lost = names[changes[row] > 0.5], names[changes[row] < -0.5]
                texts[row] = rewritten(text, gained.tolist(), set(lost.tolist()))
            if is_frame(table):
                dtype = "category" if cells.dtype == "category" else cells.dtype
                table.isetitem(at, type(cells)(texts, cells.index, dtype))
            else:
                table = table.copy()  # pandas may have given a view that cannot be written to.
                table[:, at] = texts
            start += len(words)
        return table

    @cached_property
    def _width(self) -> int:
        return min(self.columns.sources)

    @cached_property
    def _plain(self) -> Codebook:
        return Codebook(
            replace(self.columns, columns=self.columns.columns[: self._width]), self.met
        )

    @cached_property
    def _words(self) -> dict[int, dict[str, int]]:
        """For each column of text, the place of each word among its own."""
        found: dict[int, dict[str, int]] = {}
        for at, source in self.columns.sources.items():
            own = found.setdefault(source, {})
            own[words_of(self.columns.columns[at].word)[0]] = len(own)
        return found


def _flags(cells: Any, words: dict[str, int]) -> np.ndarray:
    flags = np.zeros((len(cells), len(words)))
    for row, cell in zip(flags, cells, strict=True):
        if isinstance(cell, str):
            row[[words[word] for word in words.keys() & words_of(cell)]] = 1
    return flags
