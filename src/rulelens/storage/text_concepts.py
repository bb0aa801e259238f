"""Concepts of a text network in a rule file: their layer, and the words that show them."""

from typing import Literal

from rulelens.storage.concepts import Dictionary
from rulelens.storage.documents import Schema


class WordLayer(Schema):
    names: tuple[str, ...]
    channels_first: bool = False


class Example(Schema):
    text: str
    count: int
    level: float


class Wording(Schema):
    name: str
    examples: tuple[Example, ...]
    contexts: tuple[str, ...] = ()
    ceiling: float = 1.0


class TextConcepts(Schema):
    kind: Literal["text concepts"]
    dictionary: Dictionary
    layer: WordLayer
    wordings: tuple[Wording, ...]
