"""Concepts in a rule file: their directions in a layer, and what was measured of them."""

from typing import Literal

from rulelens.storage.documents import Schema


class Learned(Schema):
    name: str
    auc: float
    positives: int
    negatives: int


class Effect(Schema):
    edit: Literal["put in", "taken out"]
    tried: int
    turned: tuple[int, ...]
    leaned: tuple[int, ...] = ()


class Concept(Schema):
    effects: tuple[Effect, ...] = ()
    suggested: str = ""
    suggested_by: str = ""


class Direction(Schema):
    vector: str
    pooling: Literal["peak", "mean", "mean square"] = "peak"
    floor: float = -1.0
    scale: float | None = None
    learned: Learned | None = None
    clear: float | None = None


class Dictionary(Schema):
    centre: str
    directions: tuple[Direction, ...] = ()


class Grid(Schema):
    rows: int
    columns: int
    channels_last: bool
    skipped: int = 0


class ImageConcepts(Schema):
    kind: Literal["image concepts"]
    dictionary: Dictionary
    grid: Grid


class OwnConcepts(Schema):
    learned: tuple[Learned, ...]
    fidelity: float
    size: int
    samples: int
    basis: Literal["held back", "training"]
