"""Signals, volumes and many-band images, and their descriptors."""

from typing import Literal

from rulelens.storage.documents import Schema


class Axes(Schema):
    roles: tuple[str, ...]
    shape: tuple[int, ...]
    names: tuple[str, ...] = ()
    rate: float | None = None


class Part(Schema):
    channels: tuple[int, ...]
    spans: tuple[tuple[int, int], ...]


class Measure(Schema):
    statistic: str
    part: Part
    details: tuple[float, ...] = ()


class Measures(Schema):
    kind: Literal["measures"]
    measures: tuple[Measure, ...]
