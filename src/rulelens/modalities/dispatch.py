"""The one place that asks which kind of data some samples are."""

import os
from dataclasses import replace
from functools import partial
from typing import Any

from rulelens.data.dataset import Dataset
from rulelens.data.reading import as_dataset
from rulelens.modalities.connecting import Opening, backend_of
from rulelens.modalities.grids.opening import open_array, open_rows, open_told
from rulelens.modalities.image.opening import open_images, processor_for
from rulelens.modalities.setup import Setup
from rulelens.modalities.several.opening import open_several
from rulelens.modalities.strings.opening import open_strings, sole_texts
from rulelens.modalities.table.opening import in_its_types, open_table
from rulelens.modalities.text.opening import open_texts
from rulelens.models.scaling import Scaling

# Each gives None for samples of another kind.
OPENERS = (open_told, open_strings, open_images, open_texts, open_rows, open_table)


def open_samples(model: Any, inputs: Any, setup: Setup) -> tuple[Opening, Dataset]:
    """The model connected to the samples; and the data set that they are from, for its labels."""
    dataset = sole_texts(model, as_dataset(inputs, setup.wanted_by(model)))
    processor = processor_for(model, dataset.inputs, setup)
    if setup.scaling is None and isinstance(inputs, str | os.PathLike):
        setup = replace(setup, scaling=Scaling())
    return in_its_types(model, dataset, partial(_open, model, replace(setup, processor=processor)))


def _open(model: Any, setup: Setup, dataset: Dataset) -> tuple[Opening, Dataset]:
    backend = backend_of(model, setup)
    dataset = dataset.for_model(backend.other_inputs)
    for opener in (partial(open_several, open_samples), *OPENERS):
        if found := opener(model, backend, dataset.inputs, setup):
            return found, dataset
    # Only the model's layers can tell whether an array holds images, signals or volumes.
    return open_array(model, backend, dataset.inputs, setup), dataset
