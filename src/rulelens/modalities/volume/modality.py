"""Stacks of planes: the slices of a scan, the frames of a clip, or the bands of an image."""

from dataclasses import dataclass

from rulelens.modalities.grids.modality import Grid
from rulelens.modalities.volume.showing import VolumeViewer


@dataclass(frozen=True)
class Volume(Grid):
    @property
    def viewer(self) -> VolumeViewer:
        return VolumeViewer(self.axes)
