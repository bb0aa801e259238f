"""How samples are shown."""

from dataclasses import dataclass

from rulelens.data.texts.vocabulary import Vocabulary
from rulelens.modalities.showing import Viewer


@dataclass(frozen=True)
class TextViewer(Viewer):
    words: Vocabulary
