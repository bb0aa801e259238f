"""The one place that asks which kind of data some samples are."""

import os
from dataclasses import replace
from functools import partial
from typing import Any

from rulelens.data.dataset import Dataset
from rulelens.data.reading import as_dataset
from rulelens.data.samples import as_samples
from rulelens.modalities.array import Array
from rulelens.modalities.connecting import Opening, backend_of, connected
from rulelens.modalities.image.opening import as_image, open_images, processor_for
from rulelens.modalities.setup import Setup
from rulelens.modalities.several.opening import open_several
from rulelens.modalities.table.opening import in_its_types, open_table
from rulelens.modalities.text.opening import open_texts
from rulelens.models.scaling import Scaling

# Each gives None for samples of another kind.
OPENERS = (open_images, open_texts, open_table)


def open_samples(model: Any, inputs: Any, setup: Setup) -> tuple[Opening, Dataset]:
    """The model connected to the samples; and the data set that they are from, for its labels."""
    dataset = as_dataset(inputs, setup.wanted_by(model))
    processor = processor_for(model, dataset.inputs, setup)
    if setup.scaling is None and isinstance(inputs, str | os.PathLike):
        setup = replace(setup, scaling=Scaling())
    return in_its_types(model, dataset, partial(_open, model, replace(setup, processor=processor)))


def _open(model: Any, setup: Setup, dataset: Dataset) -> tuple[Opening, Dataset]:
    backend = backend_of(model, setup)
    dataset.require_taken_whole(backend.other_inputs)
    for opener in (partial(open_several, open_samples), *OPENERS):
        if found := opener(model, backend, dataset.inputs, setup):
            return found, dataset
    # Only the model's layers can tell whether an array holds images.
    samples = as_samples(dataset.inputs)
    return (as_image(connected(model, backend, samples, Array(), setup), samples), samples), dataset
