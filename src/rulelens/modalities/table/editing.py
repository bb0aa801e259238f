"""What an audit or a repair does to samples."""

from dataclasses import dataclass

from rulelens.data.tables.codebook import Codebook
from rulelens.modalities.editing import Editor


@dataclass(frozen=True)
class TableEditor(Editor):
    codebook: Codebook
