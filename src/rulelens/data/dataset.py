"""What a data file holds."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from rulelens.data.samples import LazySamples, is_sparse
from rulelens.errors import DataError
from rulelens.runtime.viewable import Viewable


class UnreadLabels:
    """Labels that are read with their samples. Using them any earlier reads the samples twice."""


@dataclass(frozen=True)
class Dataset(Viewable):
    """Samples with their labels, as `read` gives them. It can stand wherever samples do."""

    inputs: Any
    """An array, lazily read images, a list of texts or a DataFrame."""
    labels: Any = None
    """The true labels, if the data has any."""
    names: tuple[str, ...] | None = None
    """What each sample is called, where samples have names, as image files do."""
    shuffled: bool = False
    """Whether they come from a loader that may give them in another order than they have here."""
    others: Mapping[str, bool] = field(default_factory=dict)
    """What else a loader's batches hold; and whether it looks like an input, as an id does not."""
    with_others: Callable[[Collection[str]], "Dataset"] | None = field(default=None, repr=False)
    """Reads the loader again, with some of those as further inputs."""

    def for_model(self, taken: Collection[str]) -> "Dataset":
        """With those of a loader's other keys that the model has an input for."""
        keys = [key for key in self.others if key in taken]
        if not keys and taken:
            keys = [key for key, like_input in self.others.items() if like_input]
        if keys and self.with_others and not any("mask" in key for key in keys):
            return self.with_others(keys)
        self.require_taken_whole(taken)
        return self

    def require_taken_whole(self, taken: Collection[str]) -> None:
        """`taken` are the model's inputs beside the samples."""
        for key, like_input in self.others.items():
            if key in taken or (like_input and taken):
                raise DataError(
                    f"The loader's batches hold {key!r}, which cannot be passed on to the model. "
                    "Leave it out of them if the model does not need it. Otherwise pass a tuple "
                    "or a dict, with an array or a table for each input."
                )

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
        if isinstance(self.inputs, tuple | dict) and self.labels is not None:  # Several inputs.
            return len(self.labels)
        shape = getattr(self.inputs, "shape", None)
        return len(self.inputs) if shape is None else shape[0] if shape else 0

    def sample(self, index: int) -> Any:
        return self.rows(slice(index, index + 1))

    def rows(self, rows: slice) -> Any:
        inputs = self.inputs.tocsr() if is_sparse(self.inputs) else self.inputs
        return inputs.only(rows) if isinstance(inputs, LazySamples) else inputs[rows]


def header_of(inputs: Any, labels: Any) -> tuple[str, ...]:
    """The names of the labels' columns, if they come as a table, alone or with the samples."""
    labels = inputs.labels if labels is None and isinstance(inputs, Dataset) else labels
    return tuple(map(str, getattr(labels, "columns", ())))
