"""What an audit or a repair does to samples."""

from dataclasses import dataclass

from rulelens.data.images.geometry import Geometry
from rulelens.modalities.editing import Editor


@dataclass(frozen=True)
class ImageEditor(Editor):
    geometry: Geometry
