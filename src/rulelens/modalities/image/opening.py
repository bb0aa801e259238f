"""Finding out how images reach a model: through its processor, or just in its size."""

import copy
import math
from dataclasses import replace
from typing import Any

import numpy as np
from PIL.Image import Image as Picture

from rulelens.data.images.files import ImageFiles
from rulelens.data.images.geometry import Geometry
from rulelens.data.images.processing import (
    Processed,
    Processing,
    as_images,
    picture_of,
    pixel_values,
)
from rulelens.data.samples import Samples, as_samples, spread
from rulelens.errors import DataError, ModelError, OptionError
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.pixels.space import Pixels
from rulelens.modalities.array import Array
from rulelens.modalities.connecting import Opening, as_given, connected
from rulelens.modalities.image.modality import Image
from rulelens.modalities.setup import Setup
from rulelens.models import huggingface
from rulelens.models.backend import Backend, Layer
from rulelens.models.connecting import connect
from rulelens.models.predictor import Predictor
from rulelens.models.scaling import Scaling
from rulelens.runtime.channels import channels_last

# A pooling network runs on photographs of any size, but was hardly trained on them.
MOST_UNASKED_VALUES = 2**21
SIZE_ADVICE = "Give the size that the model was trained on: image_shape, or --image-size."
PROVED_IMAGES = 4
# Means and deviations are usually typed with three digits.
TYPED_SLACK = 0.01


def open_images(model: Any, backend: Backend, inputs: Any, setup: Setup) -> Opening | None:
    """Image files, or anything that goes through a processor."""
    processing = None
    if setup.processor is not None:
        inputs, processing, scaling = _processed(model, inputs, setup.processor, setup)
    elif isinstance(inputs, ImageFiles):
        inputs, scaling = _fitted(inputs, backend, setup), setup.scaling or Scaling()
    else:
        return None
    samples = as_samples(inputs)
    extractor = connected(model, backend, samples, Array(), replace(setup, scaling=scaling))
    return as_image(extractor, samples, processing, setup.processor), samples


def as_image(
    extractor: FeatureExtractor, samples: Samples, processing: Processing | None = None,
    processor: Any = None,
) -> FeatureExtractor:  # fmt: skip
    """As it is, unless the samples and the model's layers show that they are images."""
    network, shape = extractor.network, extractor.wiring.input_shape
    layers = network.layers() if len(shape) > 1 else []
    # Rows of numbers that a convolution runs along are signals.
    along = any(layer.role == "convolution" and len(layer.gives or ()) == 2 for layer in layers)
    image = samples.shape[1:] if len(shape) == 1 else shape
    if len(image) not in (2, 3) or (len(shape) == 2 and along):
        return extractor
    if len(image) == 3 and _takes_channels_last(image, layers):
        geometry = Geometry(image[0], image[1], image[2], channels_last=True)
    else:
        geometry = Geometry(image[-2], image[-1], math.prod(image[:-2]))
    if min(geometry.height, geometry.width) == 1:
        return extractor
    modality = Image(geometry, processing, processor=processor)
    return replace(extractor, modality=modality, space=Pixels.suiting(geometry))


def _takes_channels_last(shape: tuple[int, ...], layers: list[Layer]) -> bool:
    """The model's first convolution settles which axis holds the channels."""
    first = next((layer for layer in layers if layer.role == "convolution"), None)
    if first is None or first.takes is None or len(first.takes) != 3:
        return channels_last(shape)
    if first.takes == shape:
        return first.channels_last
    count = first.takes[2 * first.channels_last]
    turned = first.takes in ((shape[2], *shape[:2]), (*shape[1:], shape[0]))
    if (count == shape[0]) != (count == shape[2]):
        return channels_last(shape, [count])
    return not first.channels_last if turned else channels_last(shape)


def processor_for(model: Any, inputs: Any, setup: Setup) -> Any:
    """The user's; or the model's own, unless the user says how some arrays are scaled."""
    if setup.processor is not None:
        return getattr(setup.processor, "image_processor", setup.processor)
    files = isinstance(inputs, ImageFiles)
    if not files and setup.scaling not in (None, Scaling()):
        return None
    processor = huggingface.own_processor(model)
    unsaid = setup.scaling is None and not hasattr(model, "rulelens_defaults")
    if processor is None and files and unsaid and huggingface.takes_pixels(model):
        raise OptionError(
            "A model from transformers needs its images resized and normalised as in training. "
            "Pass its image processor as processor, or give scaling and image_shape."
        )
    return processor


def _processed(
    model: Any, inputs: Any, processor: Any, setup: Setup
) -> tuple[Any, Processing, Scaling | None]:
    """The samples, what the rule file keeps of the processor, and the scaling for the model.

    Raw images are resized and cropped, but keep values from 0 to 1, so rules speak of those.
    """
    images = as_images(inputs)
    grey = getattr(getattr(model, "config", None), "num_channels", None) == 1
    processing = setup.processing or Processing(Processing.settings_of(processor), grey)
    black, white = (_flat_values(processor, processing, level) for level in (0, 255))
    span = np.where(white > black, white - black, 1)
    scaling = Scaling(None, _short(-black / span), _short(1 / span))

    shape = pixel_values(processor, _flat(processing, 0)).shape
    # Even a normalised image may lie between 0 and 1, if it is bright.
    level = processing.white_of(images, shape, processing.prepared or scaling == Scaling())
    if level is None and setup.processing is None:
        _require_agreement(replace(setup, image_shape=None), Scaling(), shape)
        return images, replace(processing, prepared=True), None
    if level is not None:
        pictures = [
            picture_of(images, int(at), processing, level)
            for at in spread(len(images), PROVED_IMAGES)
        ]
        shape = pixel_values(processor, pictures[0]).shape
        processing = _proved(processing, processor, pictures)
    if processing.prepared:
        scaling = Scaling()
    _require_agreement(setup, scaling, shape)
    samples = Processed(images, processing, processor, level, shape, scaling.mean, scaling.std)
    return samples, processing, scaling


def _flat(processing: Processing, level: int) -> Picture:
    return processing.picture(np.full((32, 32), level, np.uint8), 255)


def _flat_values(processor: Any, processing: Processing, level: int) -> np.ndarray:
    """What each channel becomes in the middle of an image of one grey."""
    values = pixel_values(processor, _flat(processing, level))
    return values[:, values.shape[1] // 2, values.shape[2] // 2].astype(float)


def _short(values: np.ndarray) -> tuple[float, ...]:
    """Without the noise of single precision, and as one value if all channels share it."""
    rounded = tuple(float(f"{value:.6g}") + 0.0 for value in values)
    return rounded[:1] if len(set(rounded)) == 1 else rounded


def _proved(processing: Processing, processor: Any, pictures: list[Picture]) -> Processing:
    """Without its settings, unless a processor that is built from them does just the same."""
    wanted = [pixel_values(processor, picture) for picture in pictures]

    def same(other: Any) -> bool:
        found = (pixel_values(other, picture) for picture in pictures)
        return all(map(np.array_equal, found, wanted))

    if not same(processor):
        raise ModelError(
            "The image processor gives other values when it meets the same image again. Pass the "
            "one that is used for testing, without random crops or flips."
        )
    rebuilds = processing.settings and same(processing.rebuilt())
    return processing if rebuilds else replace(processing, settings="")


def _require_agreement(setup: Setup, scaling: Scaling, shape: tuple[int, ...]) -> None:
    if (given := tuple(setup.image_shape or ())) and given != shape[-len(given) :]:
        raise OptionError(
            f"The image processor gives images of {shape[2]} x {shape[1]}, so leave out "
            "image_shape or --image-size."
        )
    if (own := setup.scaling) and own != Scaling():
        ends = np.broadcast_to(np.array([0.0, 1.0]).reshape(2, 1, 1, 1), (2, shape[0], 1, 1))
        theirs = own.for_model(ends * (1 if own.scale is None else 255))
        if not np.allclose(theirs, scaling.for_model(ends), TYPED_SLACK, TYPED_SLACK):
            raise OptionError(
                "The image processor normalises images otherwise than scaling says, so leave out "
                "scaling, or --scale, --mean and --std."
            )


def _fitted(images: ImageFiles, backend: Backend, setup: Setup) -> ImageFiles:
    """Image files in the size and colours that the model takes."""
    shape, declared = list(images.sample_shape), backend.input_shape or ()
    if len(declared) == 3:
        sizes = (declared[2], *declared[:2]) if channels_last(declared, (3, 1)) else declared
        shape = [new or old for new, old in zip(sizes, shape, strict=True)]
    if given := tuple(setup.image_shape or ()):
        if len(given) == 3 and given[0] not in (1, 3) and given[2] in (1, 3):
            # A function runs on either layout, so only its user can say which it wants.
            backend.input_shape, given = declared or given, (given[2], *given[:2])
        if len(given) not in (2, 3) or min(given) < 1 or given[:-2] not in ((), (1,), (3,)):
            raise OptionError(
                f"The image shape must be (height, width), with any 1 or 3 channels in front or "
                f"behind, not {given}."
            )
        shape[-len(given) :] = given
    if math.prod(shape) > MOST_UNASKED_VALUES and not given and len(declared) != 3:
        raise DataError(f"The images are {shape[2]} x {shape[1]}. {SIZE_ADVICE}")
    as_bytes = backend.takes_bytes or (setup.scaling or Scaling()).scale is not None
    errors = []
    for channels in (shape[0], 4 - shape[0]):
        fitted = images.shaped((channels, *shape[1:]), as_bytes)
        try:
            if isinstance(trying := backend, Predictor):
                # Its classes are found later, from all the images.
                trying = copy.copy(trying)
                trying.discover_classes(iter([as_given(fitted[:2], backend, setup)]))
            connect(trying, fitted[:2], setup.scaling, setup.output)
        except (ModelError, OptionError) as error:
            errors.append(error)
        else:
            return fitted
    raise ModelError(f"{errors[0]} {SIZE_ADVICE}") from errors[0]
