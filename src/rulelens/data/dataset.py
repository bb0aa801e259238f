"""What a data file holds."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Dataset:
    inputs: Any
    """An array, lazily read images, a list of texts or a DataFrame."""
    labels: Any = None
    names: tuple[str, ...] | None = None
    """What each sample is called, where samples have names, as image files do."""

    def __len__(self) -> int:
        return len(self.inputs) if getattr(self.inputs, "shape", True) else 0

    def sample(self, index: int) -> Any:
        rows = slice(index, index + 1)
        return self.inputs.only(rows) if hasattr(self.inputs, "only") else self.inputs[rows]
