"""What a data file holds."""

from dataclasses import dataclass
from typing import Any

from rulelens.errors import DataError


class UnreadLabels:
    """Labels that are read with their samples. Using them any earlier reads the samples twice."""


@dataclass(frozen=True)
class Dataset:
    inputs: Any
    """An array, lazily read images, a list of texts or a DataFrame."""
    labels: Any = None
    names: tuple[str, ...] | None = None
    """What each sample is called, where samples have names, as image files do."""
    shuffled: bool = False
    """Whether they come from a loader that may give them in another order than they have here."""

    def labels_or(self, given: Any) -> Any:
        """The labels that were given beside the samples, or else their own."""
        if given is not None and self.shuffled:
            raise DataError(
                "The loader shuffles, or its order cannot be known, so separate labels might be "
                "paired with the wrong samples. Let its batches hold the labels, or pass a loader "
                "that keeps a fixed order."
            )
        return self.labels if given is None else given

    def __len__(self) -> int:
        return len(self.inputs) if getattr(self.inputs, "shape", True) else 0

    def sample(self, index: int) -> Any:
        rows = slice(index, index + 1)
        return self.inputs.only(rows) if hasattr(self.inputs, "only") else self.inputs[rows]
