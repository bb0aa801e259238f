"""How samples are shown."""

from dataclasses import dataclass

from rulelens.data.tables.codebook import Codebook
from rulelens.modalities.showing import Viewer


@dataclass(frozen=True)
class TableViewer(Viewer):
    codebook: Codebook
