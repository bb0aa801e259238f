"""The samples of a model with several inputs: a part for each, with a row for each sample."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from rulelens.data.dataset import Dataset
from rulelens.data.tables.columns import is_frame
from rulelens.errors import DataError

# A longer tuple of arrays is taken for a list of samples.
MOST_IN_A_TUPLE = 16
# What a tokenizer or an image processor gives is one input, with what goes beside it.
PROCESSED = {"input_ids", "pixel_values"}
BESIDE = {"attention_mask", "token_type_ids", "pixel_mask", "labels", "label"}


@dataclass(frozen=True)
class Inputs:
    parts: Mapping[str, Any]
    named: bool

    def __post_init__(self) -> None:
        counts = {name: len(Dataset(part)) for name, part in self.parts.items()}
        if len(set(counts.values())) > 1:
            found = ", ".join(f"{name!r} has {count:,}" for name, count in counts.items())
            raise DataError(f"Each input needs a row for each sample, but {found}.")

    def __len__(self) -> int:
        return len(Dataset(next(iter(self.parts.values()))))

    def __getitem__(self, rows: slice) -> "Inputs":
        parts = {name: Dataset(part).rows(rows) for name, part in self.parts.items()}
        return replace(self, parts=parts)


def are_several(inputs: Any) -> bool:
    if isinstance(inputs, Mapping):
        processed = inputs.keys() & PROCESSED and inputs.keys() <= PROCESSED | BESIDE
        return len(inputs) > 1 and not processed and "input_ids" not in inputs
    if isinstance(inputs, tuple) and 1 < len(inputs) <= MOST_IN_A_TUPLE:
        return any(getattr(part, "shape", ()) or isinstance(part, Dataset) for part in inputs)
    if isinstance(inputs, list) and 1 < len(inputs) <= MOST_IN_A_TUPLE:
        # As Keras takes them. Samples may differ in size, but not in their number of axes.
        shapes: list[Any] = [getattr(part, "shape", ()) for part in inputs]
        return all(shapes) and len({own[0] for own in shapes}) == 1 < len({*map(len, shapes)})
    return isinstance(inputs, Inputs)


def parts_of(inputs: Any) -> tuple[dict[str, Any], bool]:
    """By name, and whether those are the user's."""
    if isinstance(inputs, Mapping):
        return {str(name): part for name, part in inputs.items()}, True
    return {f"input {at}": part for at, part in enumerate(inputs, 1)}, False


def joined(inputs: Any, read: Callable[[str, Any], Dataset]) -> Dataset:
    """One data set, with any labels and names of its parts. `read` gives that of a named part."""
    if isinstance(inputs, Inputs):
        return Dataset(inputs)
    given, named = parts_of(inputs)
    parts = {name: read(name, part) for name, part in given.items()}
    if shuffled := [name for name, part in parts.items() if part.shuffled]:
        raise DataError(
            f"The loader of {shuffled[0]!r} shuffles, so its samples cannot be paired with the "
            "other inputs. Pass one that keeps a fixed order."
        )
    if names := next((part.names for part in parts.values() if part.names), None):
        parts = {name: _in_order(name, part, names) for name, part in parts.items()}
    # A column that was asked for counts for more than the names of some folders.
    labelled = sorted(parts.values(), key=lambda part: bool(part.names))
    labels = next((part.labels for part in labelled if part.labels is not None), None)
    return Dataset(Inputs({n: part.inputs for n, part in parts.items()}, named), labels, names)


def named_sources(source: Any) -> dict[str, str] | tuple[str, ...] | None:
    """The files in `photo=a.npy,patient=b.csv`; or in `1=a.npy,2=b.csv`, which go by place.

    >>> named_sources("photo=a.npy,patient=b.csv"), named_sources("2=b.csv,1=a.npy")
    ({'photo': 'a.npy', 'patient': 'b.csv'}, ('a.npy', 'b.csv'))
    """
    pairs = [part.partition("=") for part in str(source).split(",")]
    if len(pairs) < 2 or not all(map(all, pairs)) or os.path.exists(source):  # noqa: PTH110
        return None
    if len(sources := {name.strip(): path for name, _, path in pairs}) < len(pairs):
        raise DataError(f"{source} names an input twice.")
    places = [str(at + 1) for at in range(len(pairs))]
    return tuple(map(sources.__getitem__, places)) if set(places) == set(sources) else sources


def _in_order(title: str, part: Dataset, names: tuple[str, ...]) -> Dataset:
    """A folder has no order that its user knows, so the other inputs must name its files."""
    if part.names:
        if [PurePosixPath(own).stem for own in part.names] == [
            PurePosixPath(n).stem for n in names
        ]:
            return part
    elif is_frame(part.inputs):
        paths = list(map(PurePosixPath, names))
        forms = names, [path.name for path in paths], [path.stem for path in paths]
        for column, cells in part.inputs.items():
            places = {str(cell): at for at, cell in enumerate(cells)}
            for form in forms if len(places) == len(cells) else ():
                if len(set(form)) == len(form) and places.keys() >= set(form):
                    rows, labels = [places[name] for name in form], part.labels
                    if labels is not None:
                        labels = labels.iloc[rows] if is_frame(labels) else np.asarray(labels)[rows]
                    return Dataset(part.inputs.iloc[rows].drop(columns=column), labels)
    raise DataError(
        f"The samples of {title!r} cannot be paired with the image files, such as {names[0]}. A "
        "table needs a column that names each file once, and another folder the same file names."
    )
