"""What an audit or a repair does to samples."""

from dataclasses import dataclass
from typing import Any

from rulelens.data.texts.vocabulary import Vocabulary
from rulelens.modalities.editing import Editor


@dataclass(frozen=True)
class TextEditor(Editor):
    words: Vocabulary
    tokenizer: Any
