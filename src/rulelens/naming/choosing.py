"""Which name fits a concept's crops, and whether it fits well enough to be shown."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# Half of a concept's crops choose its name, and the other half check it.
FEWEST_CROPS = 4
# On the checking crops together, and on most single crops, the name
# must be among so many best of all the names...
BEST_FEW = 3
# ...and fit them better than it fits other crops, in this share of the pairs.
LEAST_AUC = 0.85
# So much of a name's mean fit is taken off. With none, every crop of a lesion is called "skin".
# With all, far-fetched names win: a hair is then "a wire in an X-ray".
BASELINE = 0.5


@dataclass(frozen=True)
class Likeness:
    """How well each name fits each crop, beyond how well it fits the data at large."""

    fits: np.ndarray
    """As (crop, name)."""
    owners: np.ndarray
    """For each crop its concept, or -1 for one from a random place."""

    @staticmethod
    def of(crops: np.ndarray, owners: np.ndarray, names: np.ndarray) -> "Likeness":
        """`crops` and `names` are vectors of one space."""
        cosines = crops @ names.T
        return Likeness(cosines - BASELINE * cosines.mean(0), owners)

    def suggestion(self, concept: int, candidates: Sequence[int]) -> int | None:
        """The best of some names, unless it is doubtful."""
        if (self.owners == concept).sum() < FEWEST_CROPS:
            return None
        best = self.best(concept, candidates)
        return best if self.holds(concept, best) else None

    def best(self, concept: int, candidates: Sequence[int]) -> int:
        choosing = self.fits[self.owners == concept][::2]
        return candidates[choosing.mean(0)[list(candidates)].argmax()]

    def holds(self, concept: int, name: int) -> bool:
        """Whether the crops that had no part in the choice bear a name out, and most crops do."""
        own, others = self.fits[self.owners == concept], self.fits[self.owners != concept, name]
        checking, ranks = own[1::2], (own > own[:, [name]]).sum(1)
        # A vague name can lead on average, although it suits hardly any one crop.
        if (ranks < BEST_FEW).mean() <= 0.5:
            return False
        means = checking.mean(0)
        auc = (checking[:, name, None] > others).mean()
        return bool((means > means[name]).sum() < BEST_FEW and auc >= LEAST_AUC)
