"""Images as a model's own image processor prepares them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from rulelens.data.images.files import ImageFiles
from rulelens.data.samples import LazySamples, as_array, as_samples, part_of, spread
from rulelens.errors import DataError, ModelError, RuleFileError
from rulelens.runtime.channels import channels_last
from rulelens.runtime.extras import naming_extras
from rulelens.runtime.foreign import reported_as
from rulelens.runtime.workers import Workers

# The range of an array's values is judged from so many images.
TRIAL_IMAGES = 16
# No normalised image gets this bright, and hardly any image of bytes stays this dark.
BRIGHTEST_NORMALISED = 16
# Resizing may overshoot black and white a little.
SLACK = 1e-3
# A rule file must not ask for images that fill the memory.
LONGEST_SIDE = 2**13


@dataclass(frozen=True)
class Processing:
    """What a rule file keeps of an image processor."""

    settings: str = ""
    """As JSON. Empty if the processor is code of the user's, which must be passed again."""
    grey: bool = False
    prepared: bool = False
    """Whether the rules were made from arrays that had been through it already."""

    @staticmethod
    def settings_of(processor: Any) -> str:
        if type(processor).__module__.partition(".")[0] != "transformers":
            return ""
        known = json.loads(processor.to_json_string())
        return json.dumps(known | {"image_processor_type": type(processor).__name__})

    @naming_extras()
    def rebuilt(self) -> Any:
        if not self.settings:
            raise DataError("These rules read images through a processor. Pass it to load.")
        import transformers

        fault = "The rules' image processor cannot be built"
        with reported_as(RuleFileError, fault, "Pass it to load."):
            settings = json.loads(self.settings)
            kind = getattr(transformers, name := settings.pop("image_processor_type"))
            if getattr(kind, "is_dummy", False):  # It needs torchvision. Its twin needs Pillow.
                kind = getattr(transformers, f"{name}Pil")
            if not issubclass(kind, transformers.BaseImageProcessor):
                raise ValueError(f"{name} is no image processor")
            if _largest([value for key, value in settings.items() if "size" in key]) > LONGEST_SIDE:
                raise ValueError(f"it asks for images of over {LONGEST_SIDE:,} pixels a side")
            return kind.from_dict(settings)

    def picture(self, image: Any, white: float) -> Image.Image:
        """From a picture, or from an array in any layout."""
        if not isinstance(image, Image.Image):
            values = np.atleast_3d(as_array(image))
            if values.ndim == 3 and not channels_last(values.shape, (3, 4, 1)):
                values = np.moveaxis(values, 0, 2)
            if values.ndim != 3 or values.shape[2] not in (1, 3, 4):
                raise DataError(f"Samples of shape {np.shape(image)} are no images.")
            if not (values.min() >= -SLACK * white and values.max() <= (1 + SLACK) * white):
                raise DataError(
                    f"An image has values from {values.min():g} to {values.max():g}, where the "
                    f"others lie between 0 and {white:g}. Give all images in the same units."
                )
            whole = np.rint(values * (255 / white)).clip(0, 255).astype(np.uint8)
            image = Image.fromarray(whole[..., 0] if whole.shape[2] == 1 else whole)
        return image.convert("L" if self.grey else "RGB")

    def white_of(self, inputs: Any, shape: tuple[int, ...], alike: bool) -> float | None:
        """The value of white in raw images. None for those that the processor gave in `shape`.

        `alike` says that the processor's values may look like raw ones, from 0 to 1.
        """
        pictures = isinstance(inputs, list) and isinstance(inputs[0], Image.Image)
        if pictures or isinstance(inputs, ImageFiles):
            return 255
        some = [
            as_array(inputs[int(row) : int(row) + 1][0])
            for row in spread(len(inputs), TRIAL_IMAGES)
        ]
        low, high = min(own.min() for own in some), max(own.max() for own in some)
        if some[0].dtype.kind in "iu" or (low >= 0 and high > BRIGHTEST_NORMALISED):
            return 255
        either = alike and some[0].shape == shape
        return None if either or not (low >= -SLACK and high <= 1 + SLACK) else 1


@dataclass(eq=False)
class Processed(LazySamples):
    """Reads like an array of `pixel_values * std + mean`, which undoes the model's scaling."""

    source: Any
    processing: Processing
    processor: Any
    white: float | None
    sample_shape: tuple[int, ...]
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)

    def __post_init__(self) -> None:
        self.shape = len(self.source), *self.sample_shape

    def only(self, rows: np.ndarray) -> "Processed":
        if isinstance(self.source, list):
            return replace(self, source=[self.source[row] for row in rows])
        return replace(self, source=part_of(self.source, rows))

    def read(self, rows: np.ndarray) -> np.ndarray:
        images = Workers().map(self.only(rows)._read, range(len(rows)))
        values = np.array(images, self.dtype).reshape(-1, *self.sample_shape)
        mean, std = (np.array(own, self.dtype)[:, None, None] for own in (self.mean, self.std))
        return values * std + mean

    def _read(self, row: int) -> np.ndarray:
        if self.white is None:
            values = as_array(self.source[row])
            values = np.moveaxis(values, -1, 0) if values.shape != self.sample_shape else values
        else:
            values = pixel_values(
                self.processor, picture_of(self.source, row, self.processing, self.white)
            )
        if values.shape != self.sample_shape:
            raise DataError(
                f"An image has shape {values.shape} once it is processed, but the others have "
                f"{self.sample_shape}. Let the processor resize and crop all to one size."
            )
        return values


def as_images(inputs: Any) -> Any:
    """Image files, a list of pictures or arrays of any sizes, or an array of images."""
    if isinstance(inputs, Mapping) and set(inputs) == {"pixel_values"}:
        inputs = inputs["pixel_values"]
    if isinstance(inputs, list | tuple) and inputs:
        return list(inputs)
    return as_samples(inputs)


def picture_of(images: Any, row: int, processing: Processing, white: float) -> Image.Image:
    if isinstance(images, ImageFiles):
        return processing.picture(images.picture(row), white)
    return processing.picture(images[row : row + 1][0], white)


def pixel_values(processor: Any, picture: Image.Image) -> np.ndarray:
    """What the model gets for one image, as (channel, row, column)."""
    with reported_as(DataError, "The image processor fails"):
        found = processor(picture)
    if isinstance(found, Mapping):
        if set(found) != {"pixel_values"}:
            raise ModelError(
                f"The image processor gives {', '.join(found)}, and only pixel_values can be "
                "passed on. Wrap the model in a torch.nn.Module that takes those alone."
            )
        found = found["pixel_values"][0]
    values = as_array(found)
    if values.ndim != 3 or values.shape[0] not in (1, 3):
        raise ModelError(
            f"The image processor gives shape {values.shape} for one image, and not (channels, "
            "height, width). Use one that does, or pass arrays that are ready for the model."
        )
    return values.astype(np.float32)


def _largest(value: Any) -> float:
    if isinstance(value, dict | list):
        return max(map(_largest, value.values() if isinstance(value, dict) else value), default=0)
    return value if isinstance(value, int | float) else 0
