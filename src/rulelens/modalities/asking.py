"""What a kind of data is told when it is asked for features."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from rulelens.runtime.workers import ALONE, Workers

Features = Literal["units", "descriptors", "concepts", "words"]


@dataclass(frozen=True)
class FeatureRequest:
    kind: Features
    cut: str | None = None
    concepts: Mapping[str, Any] = field(default_factory=dict)
    """The user's own, by name."""
    chosen: bool = True
    """Whether the user named the kind. If not, another may take its place where it fails."""
    seed: int = 0
    workers: Workers = ALONE
    texts: Sequence[str] | None = None
    """The samples as they were written, if they came as strings."""
    max_calls: int | None = None
    size: int | None = None
    withheld: Callable[[np.ndarray], np.ndarray] | None = None
    """From checksums to the samples that may be held back. Their answers must shape no feature."""
