"""From a path to a data set, whatever the kind of file."""

import json
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from rulelens.data.arrays import read_array, read_arrays
from rulelens.data.column_names import find_column, name_key
from rulelens.data.columns import Columns
from rulelens.data.dataset import Dataset
from rulelens.data.folders import Folder, folder_labels
from rulelens.data.text_files import decoded, read_lines, read_text
from rulelens.errors import DataError, first_line
from rulelens.files import FilePath

ARRAY_SUFFIXES = (".npy", ".npz", ".idx", ".gz", "")
TEXT_SUFFIXES = (".txt",)
USUAL_TEXT_COLUMNS = ("text", "sentence", "review", "content", "body", "message")


@dataclass(frozen=True)
class Wanted:
    """What to take from a data file."""

    label: str | None = None
    """The column, array or file that holds the labels."""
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


def read(
    source: FilePath,
    *,
    label: str | None = None,
    texts: bool = False,
    text_column: str | None = None,
) -> Dataset:
    """Samples and any labels from a file or folder, as the command line reads them.

    `extract` and an explanation's methods take the result in place of samples and labels.
    """
    return read_dataset(
        source, Wanted(label, texts=texts or bool(text_column), text_column=text_column)
    )


def as_dataset(inputs: Any, wanted: Wanted) -> Dataset:
    if isinstance(inputs, str | os.PathLike):
        return read_dataset(inputs, wanted)
    dataset = inputs if isinstance(inputs, Dataset) else Dataset(inputs)
    if not _is_loader(dataset.inputs):
        return dataset

    from rulelens.data.loaders import read_loader

    loaded = read_loader(dataset.inputs)
    return replace(loaded, labels=loaded.labels_or(dataset.labels))


def _is_loader(inputs: Any) -> bool:
    """Without an import: a loader cannot exist unless PyTorch is loaded."""
    torch = sys.modules.get("torch.utils.data")
    return torch is not None and isinstance(inputs, torch.DataLoader | torch.Dataset)


def read_dataset(source: FilePath, wanted: Wanted) -> Dataset:
    if wanted.label is not None and is_file(wanted.label):
        unlabelled = read_dataset(source, replace(wanted, label=None))
        return replace(unlabelled, labels=_read_labels(wanted.label, len(unlabelled)))
    if (
        not Path(source).exists()
        and all(map(is_file, parts := str(source).split(",")))
        and parts[1:]
    ):
        return _read_class_files([Path(part) for part in parts])
    path, key = _located(source)
    if _is_array(path):
        return read_arrays(path, key, wanted.label, wanted.part)

    from rulelens.data import images, table_files

    suffix = path.suffix.lower()
    if path.is_dir() or suffix in (".zip", *images.SUFFIXES):
        return _read_folder(Folder(path), wanted)
    if (
        wanted.texts
        and not wanted.label
        and (suffix in TEXT_SUFFIXES or suffix not in table_files.TABLE_SUFFIXES)
    ):
        lines = read_lines(path)
        while lines and not lines[-1].strip():
            lines.pop()
        return Dataset(lines)
    return _read_table(path, wanted)


def is_file(source: str) -> bool:
    try:
        return _located(source)[0].is_file()
    except (DataError, OSError):
        return False


def _is_array(path: Path) -> bool:
    named = path.suffix.lower() in ARRAY_SUFFIXES or "idx" in path.suffix.lower()
    return named and not path.is_dir()


def _read_folder(folder: Folder, wanted: Wanted) -> Dataset:
    from rulelens.data import images

    if wanted.label is not None:
        raise DataError(f"The label file {wanted.label} does not exist.")
    entries = [] if wanted.texts else folder.entries(images.SUFFIXES, wanted.part)
    inputs: Any = images.Images.of(folder, entries) if entries else None
    if not entries:
        entries = folder.entries(TEXT_SUFFIXES, wanted.part)
        flat = wanted.texts and folder.path.is_dir() and not folder_labels(entries)
        if flat and (classes := _class_files(folder.path)):
            return _read_class_files(classes)
        inputs = [decoded(folder.read(entry)) for entry in entries]
    if not entries:
        raise DataError(f"{folder.path} holds no {'.txt files' if wanted.texts else 'images'}.")
    return Dataset(inputs, folder_labels(entries), tuple(map(str, entries)))


def _class_files(path: Path) -> list[Path]:
    """Files such as reviews.neg and reviews.pos, or negative.txt and positive.txt."""
    files = sorted(
        file for file in path.iterdir() if file.is_file() and not file.name.startswith(".")
    )
    stems = [file.stem for file in files]
    alike = [file for file in files if stems.count(file.stem) > 1]
    plain = [file for file in files if file.suffix.lower() in TEXT_SUFFIXES]
    found = alike or plain
    return found if len(found) > 1 and all(len(read_lines(file)) > 1 for file in found) else []


def _read_class_files(files: list[Path]) -> Dataset:
    """One text a line, and one file a class. Its stem names the class, or else its suffix."""
    by_stem = len({file.stem for file in files}) == len(files)
    texts, labels = [], []
    for file in files:
        lines = [line for line in read_lines(file) if line.strip()]
        texts += lines
        labels += [file.stem if by_stem else file.suffix.lstrip(".")] * len(lines)
    return Dataset(texts, labels)


def _read_table(path: Path, wanted: Wanted) -> Dataset:
    from rulelens.data.table_files import read_table
    from rulelens.data.table_values import GAPS

    known = wanted.columns.columns if wanted.columns else ()
    kinds: dict[str, Any] = {c.name: "number" for c in known if c.kind in ("number", "whole")}
    kinds |= dict.fromkeys(wanted.categories, "text")
    if wanted.text_column:
        kinds[wanted.text_column] = "text"
    frame = read_table(path, columns=kinds or None)
    known_by_key = {name_key(name): values for name, values in wanted.categories.items()}
    for name in frame.columns:
        if (values := known_by_key.get(name_key(name))) is not None:
            # A file's cells are stripped, and NA in it is a gap, unless the model knows better.
            spelled = (
                dict.fromkeys(GAPS)
                | {value.strip(): value for value in values}
                | {v: v for v in values}
            )
            frame[name] = frame[name].map(lambda cell, known=spelled: known.get(cell, cell))
    labels = None if wanted.label is None else frame.pop(_column(frame, wanted.label))
    frame = frame.drop(columns=[_column(frame, name) for name in wanted.drop])
    if not wanted.texts and not wanted.text_column:
        return Dataset(frame, labels)
    usual = [name for name in frame.columns if str(name).lower() in USUAL_TEXT_COLUMNS]
    choices = [wanted.text_column] if wanted.text_column else usual or list(frame.columns)
    if len(choices) != 1:
        raise DataError(
            f"Which column of {path} holds the texts? Give --text-column with one of: "
            f"{', '.join(map(str, choices))}."
        )
    return Dataset(
        frame[_column(frame, choices[0])].astype(object).fillna("").map(str).tolist(), labels
    )


def read_vocabulary(source: FilePath) -> Any:
    """Tokens by id, one a line; or JSON with a list of them, or a map from token to id."""
    path, _ = _located(source)
    if path.suffix.lower() != ".json":
        return [line.strip() for line in read_lines(path)]
    try:
        return json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise DataError(f"{path} is not JSON: {first_line(error)}") from error


def _read_labels(source: str, count: int) -> Any:
    path, key = _located(source)
    if _is_array(path):
        return read_array(path, key)

    from rulelens.data.table_files import TABLE_SUFFIXES, read_table

    lines = [] if path.suffix.lower() in TABLE_SUFFIXES else read_lines(path)
    if len(labels := [line.strip() for line in lines if line.strip()]) == count:
        return list(map(int, labels)) if all(map(str.isdecimal, labels)) else labels
    frame = read_table(path)
    if frame.shape[1] != 1:
        raise DataError(f"{path} has {frame.shape[1]} columns, but a label file must have one.")
    # In a column of words, only the count tells whether the first is a header.
    values = frame.iloc[:, 0].tolist()
    return (
        [frame.columns[0], *values]
        if len(values) == count - 1 and isinstance(values[0], str)
        else values
    )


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
