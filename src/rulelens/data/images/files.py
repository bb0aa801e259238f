"""Folders and zip files of images, read only when a batch is wanted."""

import io
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageOps

from rulelens.data.folders import Entry, Folder
from rulelens.data.samples import LazySamples, row_numbers, spread
from rulelens.errors import DataError, LimitError, first_line
from rulelens.runtime.workers import Workers

SUFFIXES = (
    ".png", ".apng", ".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".pjpeg", ".pjp", ".bmp", ".dib",
    ".tif", ".tiff", ".webp", ".gif", ".avif", ".ppm", ".pgm", ".pbm", ".pnm", ".jp2",
)  # fmt: skip
# Only these decoders are tried, whatever a file holds. Some of Pillow's others run programs.
# AVIF is last, because older versions of Pillow lack it.
FORMATS = ("PNG", "JPEG", "BMP", "DIB", "TIFF", "WEBP", "GIF", "PPM", "JPEG2000", "AVIF")
MOST_PIXELS = 120_000_000
# The size and colours of a collection are judged from so many files.
TRIAL_FILES = 64


@dataclass
class ImageFiles(LazySamples):
    """Reads like an array of shape (image, channel, row, column), with values from 0 to `white`.

    Each image is turned upright, laid on white where it is transparent, and stretched to size.
    """

    folder: Folder
    entries: tuple[Entry, ...]
    sample_shape: tuple[int, ...]
    white: int = 1

    def __post_init__(self) -> None:
        self.shape = len(self.entries), *self.sample_shape

    @staticmethod
    def of(folder: Folder, entries: list[Entry]) -> "ImageFiles":
        """In the commonest size of the files, and in colour unless they are all grey."""
        trial = [_decoded(folder, entries[at]) for at in spread(len(entries), TRIAL_FILES)]
        width, height = Counter(image.size for image in trial).most_common(1)[0][0]
        channels = 3 if any(image.mode == "RGB" for image in trial) else 1
        return ImageFiles(folder, tuple(entries), (channels, height, width))

    def shaped(self, shape: tuple[int, ...], as_bytes: bool) -> "ImageFiles":
        return replace(self, sample_shape=shape, white=255 if as_bytes else 1)

    def only(self, rows: slice | np.ndarray) -> "ImageFiles":
        chosen = row_numbers(rows, len(self)).tolist()
        return replace(self, entries=tuple(self.entries[row] for row in chosen))

    def read(self, rows: np.ndarray) -> np.ndarray:
        images = Workers().map(self._read, rows.tolist())
        return np.array(images, self.dtype) / np.float32(255 / self.white)

    def picture(self, row: int) -> Image.Image:
        """In its own size. Transparency is dropped, as transformers drops it."""
        return _decoded(self.folder, self.entries[row], on_white=False)

    def _read(self, row: int) -> np.ndarray:
        channels, height, width = self.sample_shape
        image = _decoded(self.folder, self.entries[row])
        if channels == 1 and image.mode == "RGB":
            image = image.convert("L")
        values = np.atleast_3d(np.asarray(image.resize((width, height), Image.Resampling.BILINEAR)))
        return np.broadcast_to(values.transpose(2, 0, 1), self.sample_shape)


def _decoded(folder: Folder, entry: Entry, on_white: bool = True) -> Image.Image:
    """In mode RGB or L; or F, for 16-bit grey and floats."""
    content = io.BytesIO(folder.read(entry))
    try:
        image: Image.Image = Image.open(content, formats=FORMATS)
        if image.width * image.height > MOST_PIXELS:
            raise Image.DecompressionBombError
        image = ImageOps.exif_transpose(image)
        if image.mode == "I":
            raise ValueError("32-bit whole numbers have no known range")
        if image.mode == "F" or image.mode.startswith("I;16"):
            return Image.fromarray(
                np.asarray(image, np.float32) / (1 / 255 if image.mode == "F" else 257)
            )
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        if on_white and image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        return image.convert(mode)
    except Image.DecompressionBombError:
        raise LimitError(f"{folder.where(entry)} has over {MOST_PIXELS:,} pixels.") from None
    except Exception as error:
        cause = "it is no image" if "identify" in str(error) else first_line(error)
        raise DataError(
            f"{folder.where(entry)} cannot be read: {cause}. Mend or remove it."
        ) from error
