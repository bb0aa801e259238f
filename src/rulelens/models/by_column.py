"""Models that have an input for each column of a table, as a converted pipeline has."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from rulelens.errors import ModelError
from rulelens.models.backend import Backend
from rulelens.models.bundle import Bundle
from rulelens.models.predictor import Prepared
from rulelens.models.targets import listed


def by_column(backend: Backend) -> Backend:
    """The model as one that takes a frame, if it declares several inputs."""
    if isinstance(backend, Prepared) or len(backend.declared_inputs) < 2:
        return backend
    return Prepared(backend, partial(_bundled, backend.declared_inputs))


def _bundled(inputs: Sequence[str], frame: Any) -> Bundle:
    # Converters replace whatever cannot stand in an identifier.
    columns = {re.sub(r"\W", "_", str(name)): name for name in frame.columns}
    columns |= {str(name): name for name in frame.columns}
    if absent := [name for name in inputs if name not in columns]:
        raise ModelError(
            f"The model has {len(inputs):,} inputs, and the table has no column for "
            f"{listed(absent)}. Name each column like its input. If an input takes more than one "
            "column, pass a dict with an array or a table for each."
        )
    return Bundle({name: _cells(frame[columns[name]]) for name in inputs})


def _cells(column: Any) -> np.ndarray:
    """A tensor of texts has no gaps, so those are empty."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan) if column.hasnans else column.to_numpy()
    cells = column.to_numpy(object, na_value=None)
    if any(isinstance(cell, str) for cell in cells):
        return np.array(["" if cell is None else cell for cell in cells], object)
    return cells
