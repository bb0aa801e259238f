"""Which files of a folder or a zip file are samples, and what their places say of their classes."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import takewhile
from pathlib import Path

from rulelens.data.dataset import Dataset
from rulelens.data.folders import Entry, Folder
from rulelens.data.images import files as images
from rulelens.data.table_files import TABLE_SUFFIXES
from rulelens.data.text_files import as_text, lines_of
from rulelens.errors import DataError

TEXT_SUFFIX = ".txt"
# Files that share a stem with these are one thing in several forms, and no classes.
FORMS = {*TABLE_SUFFIXES, *images.SUFFIXES, ".json", ".xml", ".md", ".npy", ".npz", ".gz", ".zip"}
# Images often come with a text file each, of boxes or captions.
TEXTS_BESIDE_AN_IMAGE = 2
ROLES = {
    **dict.fromkeys(("train", "training", "trainval", "trn"), "train"),
    **dict.fromkeys(("test", "testing", "tst", "holdout", "heldout"), "test"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev", "devel"), "validation"),
    **dict.fromkeys(("development", "eval", "evaluation"), "validation"),
}
# The roles that can serve as each part, best first.
SERVING = {"train": ("train",), "test": ("test", "validation")}
FILLERS = {"set", "data", "dataset", "split", "images", "imgs", "files", "samples"}
NO_CLASS = {"unsup", "unlabeled", "unlabelled"}
NOTES = re.compile(
    r"(.*[\W_])?read[\W_]?me([\W_].*)?|licen[cs]e|copying|copyright|citation|changelog|"
    r"requirements|vocab(ulary)?|labels|classes|class_?names",
    re.IGNORECASE,
)
MOST_NAMED = 3


def read_folder(folder: Folder, part: str, texts: bool) -> Dataset:
    """`texts` says that the model reads texts. Otherwise, what the folder holds decides."""
    pictures = [entry for entry in folder.entries if entry.suffix.lower() in images.SUFFIXES]
    plain = (entry for entry in folder.entries if entry.suffix.lower() not in FORMS)
    prose = [entry for entry in plain if not NOTES.fullmatch(entry.stem)]
    written = sum(entry.suffix.lower() == TEXT_SUFFIX for entry in prose)
    if pictures and not texts and written <= TEXTS_BESIDE_AN_IMAGE * len(pictures):
        taken, labels = in_classes(in_part(folder.path, pictures, part))
        dataset = _named(images.ImageFiles.of(folder, taken), labels, taken)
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


def in_part(path: Path, entries: list[Entry], part: str) -> list[Entry]:
    """The files of one part, where folders such as `train`, `dev` and `test` divide them."""
    for depth in range(max((len(entry.parts) for entry in entries), default=1) - 1):
        below = [entry for entry in entries if len(entry.parts) > depth + 1]
        roles = _roles({entry.parts[depth] for entry in below})
        inside = [entry for entry in below if entry.parts[depth] in roles]
        # Beside other folders of samples, "training" and "testing" are classes too.
        nested = any(len(entry.parts) > depth + 2 for entry in inside)
        if inside and (len(inside) == len(below) or (nested and 2 * len(inside) > len(below))):
            chosen = _serving(path, roles, part)
            if len(chosen) > 1:
                raise DataError(
                    f"{path} has the folders {', '.join(chosen)}, and each could be the {part} "
                    "part. Give the path of one, or join them."
                )
            return [entry for entry in inside if entry.parts[depth] in chosen]
    return entries


def named_for_part(path: Path, entries: list[Entry], part: str) -> list[Entry]:
    """The same, where the files' own names divide them, as in `train.pos` and `test.pos`."""
    roles = _roles({entry.name for entry in entries})
    chosen = _serving(path, roles, part) if roles else None
    return [entry for entry in entries if chosen is None or entry.name in chosen]


def without_part(name: str) -> str:
    """
    >>> without_part("train_pos"), without_part("very-bad.test"), without_part("train")
    ('pos', 'very-bad', 'train')
    """
    word = f"(?:{'|'.join(ROLES)})"
    return re.sub(rf"^{word}[\W_]|[\W_]{word}$", "", name, flags=re.IGNORECASE)


def in_classes(entries: list[Entry]) -> tuple[list[Entry], list[str] | None]:
    """The samples, each with its subfolder at the first level where they differ, if they have one.

    A few files beside the folders of classes, such as a cover picture, are no samples.
    """
    kept = entries
    while kept:
        depth = _shared_depth(kept)
        sorted_in = [entry for entry in kept if len(entry.parts) > depth + 1]
        if len(sorted_in) == len(kept):
            known = [entry for entry in kept if entry.parts[depth].lower() not in NO_CLASS]
            return (known, [entry.parts[depth] for entry in known]) if known else (kept, None)
        kept = sorted_in if 2 * len(sorted_in) > len(kept) else []
    return entries, None


def say_left_out(path: Path, everything: Sequence[Entry], taken: Collection[Entry]) -> None:
    """Each file is counted under the highest folder of which nothing was taken, or by its kind."""
    if len(taken) == len(everything):
        return
    taken = set(taken)
    used = {folder for parent in {entry.parent for entry in taken} for folder in _down_to(parent)}
    groups: dict[str, list[Entry]] = {}
    for entry in everything:
        if entry not in taken:
            unused = (f"in {folder}/" for folder in _down_to(entry.parent) if folder not in used)
            groups.setdefault(next(unused, f"{entry.suffix} files".strip()), []).append(entry)
    counts = Counter({what: len(files) for what, files in groups.items()})
    named = [
        f"{count:,} {what}" if count > 1 else str(groups[what][0])
        for what, count in counts.most_common()
    ]
    if named[MOST_NAMED + 1 :]:
        others = sum(count for _, count in counts.most_common()[MOST_NAMED:])
        named[MOST_NAMED:] = [f"{others:,} others"]
    listed = "".join(char if char.isprintable() else "?" for char in ", ".join(named))
    logging.getLogger("rulelens").warning(
        f"Read {len(taken):,} of the {len(everything):,} files in {path}. "
        f"Left out {counts.total():,}: {listed}."
    )


def _roles(names: Collection[str]) -> dict[str, str]:
    """The names that differ from another only in their role, as `seg_train` from `seg_test`.

    So a `train` among vehicles, or a `test_tube` beside it, stays a class.
    """
    families: dict[tuple[str, ...], dict[str, str]] = {}
    for name in sorted(names):
        words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
        if role := next((ROLES[word] for word in words if word in ROLES), None):
            rest = tuple(word for word in words if word not in ROLES and word not in FILLERS)
            families.setdefault(rest, {})[name] = role
    divided = (family for family in families.values() if len(set(family.values())) > 1)
    return {name: role for family in divided for name, role in family.items()}


def _serving(path: Path, roles: dict[str, str], part: str) -> list[str]:
    for wanted in SERVING[part]:
        if names := [name for name, role in roles.items() if role == wanted]:
            return names
    raise DataError(f"{path} has {', '.join(roles)}, but no {part} part. Give the path of one.")


def _down_to(folder: Entry) -> list[Entry]:
    return [*reversed(folder.parents), folder]


def _shared_depth(entries: list[Entry]) -> int:
    levels = zip(*(entry.parts[:-1] for entry in entries), strict=False)
    return sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, levels))
