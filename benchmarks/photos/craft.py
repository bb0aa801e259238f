"""CRAFT, by Fel and others (CVPR 2023): crops, non-negative factors and Sobol indices.

It follows the authors' package, craft-xai 0.0.3, whose PyTorch class does not import without
TensorFlow.
"""

import warnings
from collections.abc import Callable, Sequence

import numpy as np
import torch
from scipy.stats import qmc
from sklearn.decomposition import NMF
from sklearn.exceptions import ConvergenceWarning

# The package's defaults: crops of 64 pixels from 224 that overlap by a fifth, and 32 designs.
CROP_SHARE, STRIDE_SHARE, DESIGNS = 64 / 224, 0.8, 32
# As in the example of its README, and a finer dictionary.
RANKS = (10, 25)

Step = Callable[[np.ndarray], np.ndarray]


def crops_of(images: np.ndarray) -> np.ndarray:
    """Each is enlarged to the size of the (image, channel, row, column) images."""
    side = round(CROP_SHARE * images.shape[2])
    crops = torch.nn.functional.unfold(torch.tensor(images), side, stride=int(STRIDE_SHARE * side))
    crops = crops.transpose(1, 2).reshape(-1, images.shape[1], side, side)
    return torch.nn.functional.interpolate(crops, images.shape[2:], mode="bilinear").numpy()


def concepts(groups: Sequence[tuple[np.ndarray, np.ndarray]], rank: int, head: Step) -> Step:
    """From pooled activations to how much they have of each concept, the most important first.

    Each group gets `rank` concepts. It holds the pooled activations of crops, and of their images.
    """
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted = [NMF(rank, random_state=0).fit(crops) for crops, _ in groups]
    indices = [
        importances(_values(nmf, images), nmf.components_, head)
        for nmf, (_, images) in zip(fitted, groups, strict=True)
    ]
    order = np.argsort(-np.concatenate(indices))
    return lambda pooled: np.hstack([_values(nmf, pooled) for nmf in fitted])[:, order]


def importances(values: np.ndarray, directions: np.ndarray, head: Step) -> np.ndarray:
    """The mean over some images of each concept's total Sobol index, by Jansen's estimator."""
    rank = values.shape[1]
    first, second = np.hsplit(qmc.Halton(2 * rank, scramble=False).random(DESIGNS), 2)
    swapped = np.where(np.eye(rank, dtype=bool)[:, None], second, first)
    masks, found = np.vstack([first, *swapped]), []
    for own in values:
        scores = head((own * masks) @ directions).reshape(1 + rank, DESIGNS)
        changes = np.square(scores[1:] - scores[0]).mean(1) / 2
        found.append(changes / max(scores[0].var(ddof=1), 1e-30))
    return np.mean(found, 0)


def _values(nmf: NMF, pooled: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return nmf.transform(pooled)
