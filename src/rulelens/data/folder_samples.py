"""The images or texts of a folder, a zip file, or a file for each class."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping

from rulelens.data.dataset import Dataset
from rulelens.data.folder_layout import (
    Entry,
    in_classes,
    in_part,
    is_note,
    named_for_part,
    say_left_out,
    without_part,
)
from rulelens.data.folders import Folder
from rulelens.data.images import files as images
from rulelens.data.table_files import TABLE_SUFFIXES
from rulelens.data.text_files import as_text, lines_of
from rulelens.errors import DataError

TEXT_SUFFIX = ".txt"
# Files that share a stem with these are one thing in several forms, and no classes.
FORMS = {*TABLE_SUFFIXES, *images.SUFFIXES, ".json", ".xml", ".md", ".npy", ".npz", ".gz", ".zip"}
# Images often come with a text file each, of boxes or captions.
TEXTS_BESIDE_AN_IMAGE = 2


def read_folder(folder: Folder, part: str, texts: bool) -> Dataset:
    """`texts` says that the model reads texts. Otherwise, what the folder holds decides."""
    pictures = [entry for entry in folder.entries if entry.suffix.lower() in images.SUFFIXES]
    prose = [e for e in folder.entries if e.suffix.lower() not in FORMS and not is_note(e)]
    written = sum(entry.suffix.lower() == TEXT_SUFFIX for entry in prose)
    if pictures and not texts and written <= TEXTS_BESIDE_AN_IMAGE * len(pictures):
        taken, labels = in_classes(in_part(folder.path, pictures, part))
        dataset = _named(images.Images.of(folder, taken), labels, taken)
    else:
        dataset, taken = _read_texts(folder, in_part(folder.path, prose, part), part)
    if not taken:
        kinds = Counter(entry.suffix or "other" for entry in folder.entries).most_common(3)
        others = ", ".join(f"{count:,} {suffix}" for suffix, count in kinds)
        raise DataError(
            f"{folder.path} holds no {'.txt files' if texts else 'images'} that rulelens reads."
            + f" Its files are {others}. Give the path of one, or convert them." * bool(kinds)
        )
    say_left_out(folder.path, folder.entries, taken)
    return dataset


def texts_by_class(files: Mapping[Entry, str]) -> Dataset:
    """One text a line, and one file a class. Its stem names the class, or else its suffix."""
    by_stem = len({file.stem for file in files}) == len(files)
    texts, labels = [], []
    for file, content in files.items():
        lines = [line.strip() for line in lines_of(content) if line.strip()]
        texts += lines
        labels += [_joined(without_part(file.stem) if by_stem else file.suffix[1:])] * len(lines)
    return Dataset(texts, labels)


def _read_texts(folder: Folder, entries: list[Entry], part: str) -> tuple[Dataset, list[Entry]]:
    plain, labels = in_classes([entry for entry in entries if entry.suffix.lower() == TEXT_SUFFIX])
    if labels is None:
        stems = Counter(entry.with_suffix("") for entry in entries)
        alike = [entry for entry in entries if stems[entry.with_suffix("")] > 1]
        files = _contents(folder, named_for_part(folder.path, alike or plain, part))
        if len(files) == 1 < len(plain):
            raise DataError(
                f"{folder.path} has a file for each part. Give the path of {next(iter(files))}."
            )
        if _are_classes(files):
            return texts_by_class(files), list(files)
        plain = named_for_part(folder.path, plain, part)
    return _named(list(_contents(folder, plain).values()), labels, plain), plain


def _are_classes(files: Mapping[Entry, str]) -> bool:
    """Such as reviews.neg and reviews.pos. Numbered files of a few lines each are documents."""
    lengths = [len(lines_of(content)) for content in files.values()]
    numbered = all(re.search(r"\d", file.stem) for file in files)
    return len(files) > 1 and min(lengths) > 1 and not (numbered and max(lengths) < len(files))


def _contents(folder: Folder, entries: list[Entry]) -> dict[Entry, str]:
    return {entry: as_text(folder.read(entry), folder.where(entry)) for entry in entries}


def _named(inputs: object, labels: list[str] | None, entries: list[Entry]) -> Dataset:
    names = tuple(_joined(str(entry)) for entry in entries)
    return Dataset(inputs, labels and list(map(_joined, labels)), names)


def _joined(name: str) -> str:
    """macOS parts accents from their letters."""
    return unicodedata.normalize("NFC", name)
