"""Which columns of a table a model takes, in which types, and proof that it gets them unaltered."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal, TypeVar

import numpy as np

from rulelens.data.dataset import Dataset
from rulelens.data.reading import FileTable
from rulelens.data.samples import as_array, as_samples, is_lazy, is_sparse, is_streamed, spread
from rulelens.data.tables.codebook import Codebook
from rulelens.data.tables.columns import (
    COPIED_ROWS,
    COPIED_SHARE,
    Columns,
    aligned,
    as_frame,
    frame_of_array,
    is_frame,
    is_nameless,
)
from rulelens.data.tables.text_columns import codebook_for
from rulelens.data.texts.vocabulary import as_texts
from rulelens.errors import DataError, ModelError, OptionError, RulelensError
from rulelens.features.activations import Activations
from rulelens.modalities.connecting import Opening, connected
from rulelens.modalities.setup import Setup
from rulelens.modalities.table.modality import Table
from rulelens.models.backend import Backend
from rulelens.models.loading import is_network
from rulelens.models.network import same_scores
from rulelens.models.predictor import Prepared
from rulelens.runtime.deadline import time_limit
from rulelens.runtime.limits import require_memory

CHECKED_ROWS = 256
COLUMN_ADVICE = (
    "Leave out any label or id column, with --label or --drop. If each row is a signal, give "
    "axes='time'."
)
# For each cell of a table: itself, its frame, and its code as a double.
BYTES_FOR_A_CELL = 16
# A sparse matrix is filled in, and then held in the copies that a search makes as well.
BYTES_FOR_A_SPARSE_CELL = 64
TRIAL_ROWS = 2000

Result = TypeVar("Result")


def open_table(model: Any, backend: Backend, inputs: Any, setup: Setup) -> Opening | None:
    if (found := _table_of(model, inputs, setup)) is None:
        return None
    frame, codebook = found
    table = Table(codebook.columns, codebook, setup.transformer)
    adapted, samples = table.adapted(backend, setup), as_samples(codebook.encode(frame))
    try:
        extractor = connected(model, adapted, samples, table, setup)
    except RulelensError as error:
        if is_network(model) and "shape" in str(error):
            raise type(error)(f"{error} {COLUMN_ADVICE}") from error
        raise
    if isinstance(adapted, Prepared) and not (setup.columns or table.columns.as_array):
        _require_unaltered(adapted, frame, samples[:])
    extractor = replace(extractor, space=table.features)
    if not setup.columns and _lists_small_category(table.columns, samples[:]):
        # Its rows may be copies of one, which a row number that the model ignores tells apart.
        with time_limit(None):  # Privacy rests on this probe, so it is never cut short.
            read = Activations.of(extractor, samples, rows=spread(len(frame), CHECKED_ROWS)).usable
        columns = replace(table.columns, columns=Columns.of(frame, read.tolist()).columns)
        if columns != table.columns:
            return open_table(model, backend, frame, replace(setup, columns=columns))
    return extractor, samples


def _lists_small_category(columns: Columns, matrix: np.ndarray) -> bool:
    few = max(COPIED_SHARE * len(matrix), COPIED_ROWS)
    listed = ((at, code) for at, count in columns.categorical.items() for code in range(count))
    return any(np.count_nonzero(matrix[:, at] == code) <= few for at, code in listed)


def _table_of(model: Any, inputs: Any, setup: Setup) -> tuple[Any, Codebook] | None:
    """The inputs as a frame of the model's columns, with their codebook; unless they are no table.

    An array of numbers is one only if it has names, or if the model may take gaps or categories.
    Streamed samples are one only for a model or transformer that takes nothing else.
    """
    if setup.columns:
        return inputs, codebook_for(setup.columns).read(inputs)[0]
    reader = model if setup.transformer is None else setup.transformer
    known, names = getattr(reader, "feature_names_in_", None), setup.feature_names
    if as_texts(inputs):
        raise DataError(
            "The samples are texts. Give the model's vocabulary, as with --vocabulary, or its "
            "tokenizer."
        )

    sparse: Literal["matrix", "array"] | None = None
    if is_frame(inputs):
        frame = as_frame(inputs)
        as_array_too = known is None and hasattr(reader, "n_features_in_")
        if known is not None:
            frame = aligned(frame, list(known)).set_axis(known, axis=1)
        if names is not None and len(names) == frame.shape[1]:
            frame = _renamed(frame, list(names), is_network(reader) or as_array_too)
    else:
        if is_sparse(inputs):
            rows, width = inputs.shape
            what = f"A sparse matrix of {rows:,} rows and {width:,} columns, with its zeros,"
            require_memory(BYTES_FOR_A_SPARSE_CELL * rows * width, what)
            if not is_network(reader):
                sparse = "array" if type(inputs).__name__.endswith("array") else "matrix"
        array, as_array_too = inputs if is_lazy(inputs) else as_array(inputs), known is None
        shape = array.shape
        named = len(shape) == 2 and names is not None and len(set(names)) == shape[1]
        if len(shape) != 2 or (is_network(reader) and not named):
            return None
        if is_streamed(array):
            if known is None and setup.transformer is None:
                return None
            require_memory(BYTES_FOR_A_CELL * shape[0] * shape[1], f"A table of {shape[0]:,} rows")
        frame = frame_of_array(as_array(array), names if known is None else list(known))
    columns = replace(Columns.of(frame), as_array=as_array_too, sparse=sparse)
    if is_network(reader) and (timed := next(iter(columns.clocks), None)) is not None:
        raise DataError(
            f"Column {columns.names[timed]!r} holds {columns.columns[timed].kind}s, and a network "
            "needs numbers. Leave it out, or give the transformer that encodes the table."
        )
    codebook = Codebook(columns)
    return frame, codebook.read(frame)[0] if columns.categorical else codebook


def _require_unaltered(backend: Prepared, frame: Any, matrix: np.ndarray) -> None:
    """The model gets rows that are rebuilt from codes. It must answer as on the user's own."""
    rows = spread(len(frame), backend.batch_size or CHECKED_ROWS)
    own, rebuilt = backend.inner.run(backend.transform(frame.iloc[rows])), backend.run(matrix[rows])
    for name, output in own.outputs.items():
        if not same_scores(rebuilt.outputs[name].values, output.values):
            raise ModelError(
                "The model answers otherwise when the same rows are rebuilt from their values. "
                "It may read the table's index, tell None from NaN within one column, or be "
                "random. Make what it reads a column, and use one kind of gap in each."
            )


def _renamed(frame: Any, names: list[str], by_place: bool) -> Any:
    header = [str(name) for name in frame.columns]
    if is_nameless(header) and by_place:
        return frame.set_axis(names, axis=1)
    if any(name in header and name != own for name, own in zip(names, header, strict=True)):
        raise OptionError(
            "feature_names gives a column another one's name. Leave them out, and put the "
            "table's columns in the model's order."
        )
    return frame


def in_its_types(model: Any, dataset: Dataset, attempt: Callable[[Dataset], Result]) -> Result:
    """The attempt on the table as it was read, or else on the first other reading that differs.

    A file does not say whether a model takes dates or their text, 00710 or 710.
    """
    if not isinstance(dataset, FileTable):
        return attempt(dataset)
    if callable(model) and dataset.wanted.codes:
        dataset = _noticed_by(model, dataset)
    try:
        return attempt(dataset)
    except (ModelError, DataError):
        for other in _other_readings(dataset):
            with suppress(RulelensError):
                return attempt(other)
        raise


def _other_readings(table: FileTable) -> Iterator[FileTable]:
    tried, own = [table.inputs], table.wanted
    for codes, dates in ((own.codes, False), (not own.codes, True), (not own.codes, False)):
        try:
            other = table.read_for(replace(own, codes=codes, dates=dates))
        except DataError:
            continue
        if not any(map(other.inputs.equals, tried)):
            tried.append(other.inputs)
            yield other


def _noticed_by(function: Callable[[Any], Any], table: FileTable) -> FileTable:
    """`zip == 710` does not fail on text. It is false on every row, whatever the column holds."""
    rows = spread(len(table), TRIAL_ROWS)
    frame = table.inputs.iloc[rows]
    doubtful = [name for name, cells in frame.items() if _has_two_types(cells)]
    if not doubtful:
        return table
    best, most = table, _heeded(function, frame, doubtful)
    for other in _other_readings(table) if most < len(doubtful) else ():
        if (count := _heeded(function, other.inputs.iloc[rows], doubtful)) > most:
            best, most = other, count
    return best


def _has_two_types(cells: Any) -> bool:
    padded = (isinstance(cell, str) and cell.isdecimal() and cell[0] == "0" for cell in cells)
    return cells.dtype.kind == "M" or (cells.dtype.kind == "O" and any(padded))


def _heeded(function: Callable[[Any], Any], frame: Any, names: list[str]) -> int:
    """How many of the columns change its answers when they are shuffled."""
    order = np.random.default_rng(0).permutation(len(frame))
    # The user's code may raise anything. The attempt that follows reports it.
    with suppress(Exception):
        answers = np.asarray(function(frame.copy()))
        shuffled = (frame.assign(**{name: frame[name].array[order]}) for name in names)
        return sum(not np.array_equal(answers, np.asarray(function(rows))) for rows in shuffled)
    return 0
