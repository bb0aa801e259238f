"""Which rows of its data set a PyTorch loader stands for, whatever order it draws them in."""

from typing import Any

import numpy as np
from torch.utils import data

from rulelens.data.loaders import chance
from rulelens.data.samples import as_array


def rows_of(loader: Any) -> tuple[np.ndarray, bool]:
    """The keys in a fixed order, and whether the loader gives them in another."""
    sampler, batched = loader.batch_sampler, True
    if type(sampler) is data.BatchSampler:
        sampler, batched = sampler.sampler, False
    kind = type(sampler)
    if kind in (data.SequentialSampler, data.RandomSampler):
        return np.arange(len(sampler.data_source)), kind is data.RandomSampler
    if kind is data.SubsetRandomSampler:
        return as_array(sampler.indices), True
    if kind is data.WeightedRandomSampler:
        return np.flatnonzero(as_array(sampler.weights)), True
    with chance.borrowed():
        chance.seed(0)
        drawn = as_array([key for batch in sampler for key in batch] if batched else list(sampler))
    if isinstance(sampler, list | tuple | range | np.ndarray):
        return drawn, False
    rows = np.unique(drawn, axis=0)
    return rows, not np.array_equal(rows, drawn)


def without_subsets(dataset: Any, rows: np.ndarray) -> tuple[Any, np.ndarray]:
    while type(dataset) is data.Subset:
        dataset, rows = dataset.dataset, as_array(dataset.indices)[rows]
    return dataset, rows
