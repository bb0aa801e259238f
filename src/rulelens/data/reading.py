"""From a path to a data set, whatever the kind of file."""

import json
import os
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from rulelens.data.arrays import read_array, read_arrays
from rulelens.data.dataset import Dataset
from rulelens.data.folder_samples import read_folder, texts_by_class
from rulelens.data.folders import Entry, Folder
from rulelens.data.images import files as images
from rulelens.data.several import joined, named_sources
from rulelens.data.table_files import TABLE_SUFFIXES, Typing, read_table
from rulelens.data.tables.columns import Columns, find_column
from rulelens.data.tables.values import Kind
from rulelens.data.text_files import read_lines, read_text
from rulelens.data.texts.strings import SURVEYED, is_prose
from rulelens.errors import DataError
from rulelens.rules.spelling import Spellings, folded, spelling_key
from rulelens.runtime.files import FilePath
from rulelens.runtime.foreign import is_a, reported_as

ARRAY_SUFFIXES = (".npy", ".npz", ".idx", ".gz", "")
USUAL_TEXT_COLUMNS = ("text", "sentence", "review", "content", "body", "message")


@dataclass(frozen=True)
class Wanted:
    """What to take from a data file."""

    label: str | None = None
    """The column or columns, array or file that holds the labels."""
    part: Literal["train", "test"] = "train"
    """Which part to take where a file or folder holds both."""
    texts: bool = False
    """Whether the model reads texts."""
    text_column: str | None = None
    columns: Columns | None = None
    """The columns that the rules or the model take."""
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For the columns that hold text, the values that are known."""
    drop: tuple[str, ...] = ()
    """Columns that the model does not take, such as an id."""
    codes: bool = False
    """Whether 00710 is text, in a column of which nothing is known."""
    dates: bool = True
    """Whether dates there get the type of dates."""
    inputs: Mapping[str, "Wanted"] = field(default_factory=dict)
    """For a model with several inputs, what to take for each, if that is known."""


@dataclass(frozen=True, kw_only=True)
class FileTable(Dataset):
    """A table that can be read again, once a model or rules say what its columns hold."""

    path: Path
    wanted: Wanted
    untouched: Any = field(repr=False)
    """A copy of the frame, to tell whether the user has edited it since."""
    stamp: tuple[int, int] | None

    def read_for(self, wanted: Wanted) -> "FileTable":
        wanted = replace(wanted, label=self.wanted.label, drop=self.wanted.drop)
        same = replace(wanted, part=self.wanted.part) == self.wanted
        if same or wanted.texts or self.stamp != _stamp(self.path):
            return self
        if not self.untouched.equals(self.inputs):
            return self
        again = _read_table(self.path, wanted)
        return replace(again, labels=self.labels) if isinstance(again, FileTable) else self


def read(
    source: FilePath,
    *,
    label: str | None = None,
    texts: bool = False,
    text_column: str | None = None,
) -> Dataset:
    """Samples and any labels from a file or folder, as the command line reads them.

    `extract` and an explanation's methods take the result in place of samples and labels.

    Args:
        label: The column, array or file with the true labels.
        texts: Read the samples as texts, and not as a table or as images.
        text_column: The column of a table that holds the texts.
    """
    texts = texts or bool(text_column)
    return read_dataset(source, Wanted(label, texts=texts, text_column=text_column, codes=True))


def as_dataset(inputs: Any, wanted: Wanted) -> Dataset:
    if isinstance(inputs, str | os.PathLike):
        return read_dataset(inputs, wanted)
    if isinstance(inputs, FileTable):
        return inputs.read_for(wanted)
    dataset = inputs if isinstance(inputs, Dataset) else Dataset(inputs)
    if not any(
        is_a(dataset.inputs, "torch.utils.data", kind) for kind in ("DataLoader", "Dataset")
    ):
        return dataset

    from rulelens.data.loaders.reading import read_loader

    def loaded(keys: Collection[str] = ()) -> Dataset:
        found = read_loader(dataset.inputs, keys)
        # What goes with token ids is no input of its own.
        shape = getattr(found.inputs, "shape", ())
        measured = shape and (shape[2:] or found.inputs.dtype.kind == "f")
        again = loaded if found.others and measured else None
        return replace(found, labels=found.labels_or(dataset.labels), with_others=again)

    return loaded(list(wanted.inputs))


def read_dataset(source: FilePath, wanted: Wanted) -> Dataset:
    if wanted.label is not None and is_file(wanted.label):
        unlabelled = read_dataset(source, replace(wanted, label=None))
        return replace(unlabelled, labels=_read_labels(wanted.label, len(unlabelled)))
    if sources := named_sources(source):
        return _read_several(sources, wanted)
    parts = str(source).split(",")
    if parts[1:] and not Path(source).exists() and all(map(is_file, parts)):
        return texts_by_class({Entry(Path(p).as_posix()): read_text(Path(p)) for p in parts})
    path, key = _located(source)
    if _is_array(path):
        return read_arrays(path, key, wanted.label, wanted.part)

    suffix = path.suffix.lower()
    if path.is_dir() or suffix in (".zip", *images.SUFFIXES):
        if wanted.label is not None:
            raise DataError(f"The label file {wanted.label} does not exist.")
        return read_folder(Folder(path), wanted.part, wanted.texts)
    if not (wanted.label or wanted.text_column or suffix in TABLE_SUFFIXES) and (
        wanted.texts or (wanted.codes and suffix == ".txt" and _are_texts(read_lines(path)))
    ):
        lines = [line.strip() for line in read_lines(path)]
        while lines and not lines[-1]:
            lines.pop()
        return Dataset(lines)
    return _read_table(path, wanted)


def _read_several(sources: dict[str, str] | tuple[str, ...], wanted: Wanted) -> Dataset:
    """The columns to take as labels, or to drop, are those of the first table."""
    paths = sources.values() if isinstance(sources, dict) else sources
    table = next((path for path in paths if Path(path).suffix.lower() in TABLE_SUFFIXES), None)
    if table is None and (wanted.label or wanted.drop):
        raise DataError("No input is a table, so it has no columns. Give the labels as a file.")

    def read_part(name: str, path: str) -> Dataset:
        own = replace(wanted.inputs.get(name, Wanted(codes=wanted.codes)), part=wanted.part)
        if path == table:
            own = replace(own, label=wanted.label, drop=wanted.drop)
        return read_dataset(path, own)

    return joined(sources, read_part)


def is_file(source: str) -> bool:
    try:
        return _located(source)[0].is_file()
    except (DataError, OSError):
        return False


def _are_texts(lines: list[str]) -> bool:
    """A table has a separator in nearly every line, or as many cells in each."""
    lines = [line for line in lines[:SURVEYED] if line.strip()]
    counts = (Counter(line.count(mark) for line in lines) for mark in ",;|\t")
    fixed = any(count and n > 0.9 * len(lines) for own in counts for count, n in own.items())
    return not fixed and len({len(line.split()) for line in lines}) > 2 and is_prose(lines)


def _is_array(path: Path) -> bool:
    named = path.suffix.lower() in ARRAY_SUFFIXES or "idx" in path.suffix.lower()
    return named and not path.is_dir()


def _read_table(path: Path, wanted: Wanted) -> Dataset:
    stamp, kinds = _stamp(path), _kinds(wanted)
    typing = Typing(wanted.codes or wanted.texts, wanted.dates, lenient=bool(kinds) or wanted.texts)
    unused: dict[str, Kind] = dict.fromkeys(wanted.drop, "text")
    frame = read_table(path, columns=kinds | unused, typing=typing)
    known = {folded(name): values for name, values in wanted.categories.items()}
    for name in frame.columns if wanted.columns is None else ():
        if (values := known.get(folded(name))) is not None:
            frame[name] = _respelled(frame[name], Spellings(name, values))
    labels = None if wanted.label is None else _popped(frame, wanted.label)
    frame = frame.drop(columns=[_column(frame, name) for name in wanted.drop])
    if not wanted.texts and not wanted.text_column:
        return FileTable(
            frame, labels, path=path.absolute(), wanted=wanted, untouched=frame.copy(), stamp=stamp
        )
    usual = [name for name in frame.columns if str(name).lower() in USUAL_TEXT_COLUMNS]
    choices = [wanted.text_column] if wanted.text_column else usual or list(frame.columns)
    if len(choices) != 1:
        raise DataError(
            f"Which column of {path} holds the texts? Give --text-column with one of: "
            f"{', '.join(map(str, choices))}."
        )
    texts = frame[_column(frame, choices[0])]
    return Dataset(texts.astype(object).fillna("").map(str).tolist(), labels)


def _popped(frame: Any, label: str) -> Any:
    """The column of labels. A multi-label model has several, with commas between their names."""
    if "," not in label or folded(label) in map(folded, map(str, frame.columns)):
        return frame.pop(_column(frame, label))
    names = list(dict.fromkeys(_column(frame, name.strip()) for name in label.split(",")))
    labels = frame[names]
    for name in names:
        del frame[name]
    return labels


def _kinds(wanted: Wanted) -> dict[str, Kind]:
    kinds: dict[str, Kind] = dict.fromkeys(wanted.categories, "text")
    for column in wanted.columns.columns if wanted.columns else ():
        if column.kind in ("number", "whole"):
            kinds[column.name] = "number"
        elif column.clock and column.clock.kind == "date":
            # Only its own column knows when a quarter such as 2024Q1, or a week, begins.
            named = column.dtype.startswith(("period[Q", "period[W"))
            kinds[column.name] = "text" if named else "date"
    if wanted.text_column:
        kinds[wanted.text_column] = "text"
    return kinds


def _respelled(cells: Any, known: Spellings) -> Any:
    """As the model's encoder spells them. NA is a gap, unless it is one of the categories."""
    spelled = {}
    for cell in cells.dropna().unique():
        if (at := known.find(cell)) is not None:
            spelled[cell] = known.categories[at]
        elif spelling_key(cell):
            spelled[cell] = cell
    return cells.map(spelled)


def _stamp(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        facts = path.stat()
        return facts.st_mtime_ns, facts.st_size
    return None


def read_vocabulary(source: FilePath) -> Any:
    """Tokens by id, one a line; or JSON with a list of them, or a map from token to id."""
    path, _ = _located(source)
    if path.suffix.lower() != ".json":
        return [line.strip() for line in read_lines(path)]
    with reported_as(DataError, f"{path} is not JSON"):
        return json.loads(read_text(path))


def _read_labels(source: str, count: int) -> Any:
    path, key = _located(source)
    if _is_array(path):
        return read_array(path, key)

    lines = [] if path.suffix.lower() in TABLE_SUFFIXES else read_lines(path)
    if len(labels := [line.strip() for line in lines if line.strip()]) == count:
        return list(map(int, labels)) if all(map(str.isdecimal, labels)) else labels
    frame = read_table(path, typing=Typing(codes=False, dates=False))
    if frame.shape[1] != 1:
        raise DataError(f"{path} has {frame.shape[1]} columns, but a label file must have one.")
    # In a column of words, only the count tells whether the first is a header.
    values = frame.iloc[:, 0].tolist()
    headless = len(values) == count - 1 and isinstance(values[0], str)
    return [frame.columns[0], *values] if headless else values


def _column(frame: Any, name: str) -> Any:
    """In a file without a header, a number from 1 names a column."""
    return f"column {name}" if f"column {name}" in frame.columns else find_column(frame, name)


def _located(source: FilePath) -> tuple[Path, str | None]:
    """The file, and the NAME in `archive.npz:NAME`."""
    if os.path.exists(source):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        return Path(source), None
    name, _, key = str(source).rpartition(":")
    if name and os.path.isfile(name):  # noqa: PTH113
        return Path(name), key
    raise DataError(f"{str(source)[:200]} does not exist.")
