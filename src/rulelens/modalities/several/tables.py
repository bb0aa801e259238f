"""What a table among several inputs must ask the model: its words, and its columns' names."""

from dataclasses import replace
from functools import partial

import numpy as np

from rulelens.data.samples import Samples
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.shards import VALUES_AT_ONCE
from rulelens.modalities.asking import FeatureRequest
from rulelens.modalities.several.packing import COPIED_VALUES, Input, Packed
from rulelens.modalities.several.views import View, views_in
from rulelens.modalities.table.modality import Table
from rulelens.modalities.table.words import MOST_COPIES, widened, word_columns

# A text is edited so often in all, even beside large images.
FEWEST_COPIES = 2000


def asked_beside(
    extractor: FeatureExtractor, samples: Samples, view: View,
    table: Table, rows: np.ndarray, sources: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """The scores of a table's rows, each beside the other inputs of the sample that it is from."""
    inputs = [replace(own, modality=table) if own is view.input else own for own in view.inputs]
    several = replace(extractor.modality, inputs=tuple(inputs))  # type: ignore[type-var]
    network, found = several.installed(extractor).network, []
    size = max(VALUES_AT_ONCE // samples.shape[1], 1)
    for start in range(0, len(rows), size):
        packed = np.array(samples[sources[start : start + size]])
        packed[:, view.span] = rows[start : start + size]
        found.append(network.scores_of(packed))
    return np.concatenate(found)


def with_words(extractor: FeatureExtractor, samples: Packed) -> Packed:
    """With a column for each word of a text that moves the model. The same, if there is none."""
    inputs: list[Input] = list(samples.inputs)
    parts = list(samples.parts)
    most = int(np.clip(COPIED_VALUES // samples.shape[1], FEWEST_COPIES, MOST_COPIES))
    for view in views_in(extractor):
        own = view.input
        if not isinstance(table := own.modality, Table):
            continue
        ask, matrix = partial(asked_beside, extractor, samples, view), parts[view.at][:]
        table = word_columns(table, FeatureRequest("words", chosen=False), matrix, ask, most)
        if table.columns.sources:
            shape = (len(table.columns.columns),)
            wiring = replace(own.wiring, input_shape=shape, feature_shape=shape)
            inputs[view.at] = replace(own, modality=table, wiring=wiring)
            parts[view.at] = widened(table.codebook, matrix)
    return samples if inputs == list(samples.inputs) else Packed(inputs, parts)
