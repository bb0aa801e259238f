"""How samples are shown."""

from dataclasses import dataclass

from rulelens.data.images.geometry import Geometry
from rulelens.modalities.showing import Viewer


@dataclass(frozen=True)
class ImageViewer(Viewer):
    geometry: Geometry
