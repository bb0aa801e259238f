"""Changing the columns of a table, whose categories and ranges are known."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulelens.data.samples import Samples
from rulelens.data.tables.codebook import Codebook
from rulelens.features.extractor import FeatureExtractor
from rulelens.modalities.editing import Editor
from rulelens.runtime.privacy import is_shared


@dataclass(frozen=True)
class TableEditor(Editor):
    codebook: Codebook

    def names(self, extractor: FeatureExtractor) -> list[str]:
        return self.codebook.columns.names

    def sources(self) -> Mapping[int, int]:
        return self.codebook.columns.sources

    def known_values(self, index: int, present: np.ndarray) -> np.ndarray:
        """With those that the rule file knows, and without a stray spelling beside common ones."""
        values, counts = np.unique(present, return_counts=True)
        column = self.codebook.columns.columns[index]
        if column.kind == "category":
            # A rule file withholds the categories of untested columns, until data shows them.
            listed = self.codebook.categories(index).values[: len(column.values)]
            known = [code for code, value in enumerate(listed) if value is not None]
            common = np.union1d(known, values[is_shared(counts)])
            return common if len(common) > 1 else np.union1d(common, values)
        if len(values) < 2 and (column.profile or column.kind == "boolean"):
            ends = self.codebook.columns.synthetic(np.array([[0.0], [1.0]]))[:, index]
            return np.union1d(values, ends[~np.isnan(ends)])
        return values

    def vetted(self, index: int) -> bool:
        """A column with a profile lists only shared values. Older rule files list any."""
        return bool(self.codebook.columns.columns[index].profile)

    def decoded(self, batch: np.ndarray, given: Samples) -> Any:
        return self.codebook.decode(batch)
