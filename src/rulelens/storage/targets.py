"""What is explained of a model that does not choose one class."""

from typing import Literal

from rulelens.storage.documents import Schema


class Target(Schema):
    column: int
    width: int
    name: str
    class_names: tuple[str, ...]


class OneLabel(Target):
    kind: Literal["label"]


class Bands(Target):
    kind: Literal["bands"]
    edges: tuple[float, ...]
    typical: tuple[float, ...]
    unit: float
    squash: Literal["", "sigmoid", "softmax"] = ""
    chance: bool = False
