"""From samples in any form to the tensor that a network takes."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rulelens.data.samples import Samples, as_samples
from rulelens.data.tables.codebook import Codebook
from rulelens.data.texts.vocabulary import Vocabulary, as_texts
from rulelens.errors import DataError
from rulelens.models.layout import arrange
from rulelens.runtime.channels import channels_last
from rulelens.runtime.limits import require_memory
from rulelens.runtime.progress import task
from rulelens.training.blueprint import InputSpec
from rulelens.training.preparing import Resize

VALUES_IN_A_BATCH = 2**22
# The samples, their two parts, and what standardising them takes.
BYTES_FOR_A_VALUE = 16


def conformed(inputs: Any, spec: InputSpec) -> Tensor:
    if spec.columns:
        inputs = Codebook(spec.columns).encode(inputs)
    elif spec.vocabulary and (texts := as_texts(inputs)):
        inputs = Vocabulary.of(spec.vocabulary, None).encode(texts, None, spec.size)
    samples = as_samples(inputs)
    if spec.vocabulary:
        return _token_ids(samples, len(spec.vocabulary))
    size = spec.shape[0] * math.prod(spec.resized) if spec.resized else spec.size
    require_memory(BYTES_FOR_A_VALUE * len(samples) * size, f"{len(samples):,} samples")
    tensor = _images(samples, spec) if spec.is_image else _floats(samples[:])
    unusable = ~tensor.isfinite() if spec.is_image else tensor.isinf()
    if unusable.any():
        raise DataError(
            f"Sample {int(unusable.nonzero()[0, 0])} has a value that is infinite, too large or "
            "missing. Correct it, or leave the sample out."
        )
    return tensor


def channels_first(shape: tuple[int, ...]) -> tuple[int, ...]:
    """An image's shape as (channels, height, width).

    >>> channels_first((28, 20)), channels_first((28, 20, 3)), channels_first((3, 28, 20))
    ((1, 28, 20), (3, 28, 20), (3, 28, 20))
    """
    if len(shape) == 2:
        return (1, *shape)
    if len(shape) != 3:
        raise DataError(
            f"Samples of shape {shape} are not images. "
            "For other data, give one row of numbers for each sample."
        )
    return (shape[2], *shape[:2]) if channels_last(shape) and shape[0] != 1 else shape


def _images(samples: Samples, spec: InputSpec) -> Tensor:
    given = channels_first(samples.shape[1:])
    step = max(1, VALUES_IN_A_BATCH // math.prod(given))
    batches = []
    with task(None if isinstance(samples, np.ndarray) else "Reading images", len(samples)) as done:
        for rows in np.split(np.arange(len(samples)), range(step, len(samples), step)):
            batch = _floats(arrange(samples[rows], given))
            if spec.resized:
                batch = Resize(spec.resized)(batch)
            batches.append(batch / 255 if samples.dtype == np.uint8 else batch)
            done(len(rows))
    return torch.cat(batches)


def _token_ids(samples: Samples, words: int) -> Tensor:
    ids = np.asarray(samples[:])
    if ids.dtype.kind not in "iu" or ids.ndim != 2 or ids.min() < 0 or ids.max() >= words:
        raise DataError(
            f"With a vocabulary of {words:,} words, the samples must be texts, or rows of token "
            f"ids from 0 to {words - 1:,}."
        )
    return torch.from_numpy(ids.astype(np.int64))


def _floats(values: np.ndarray) -> Tensor:
    with np.errstate(over="ignore"):
        return torch.from_numpy(np.array(values, np.float32, order="C"))
