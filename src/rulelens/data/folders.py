"""A folder or a zip file of samples, with a subfolder for each class."""

import os
import re
import zipfile
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path, PurePosixPath

from rulelens.errors import DataError, LimitError, first_line

MOST_FILE_BYTES = 2**29
MOST_FILES = 5_000_000
PARTS = {"train": ("train", "training"), "test": ("test", "testing", "val", "valid", "validation")}

Entry = PurePosixPath


@dataclass(frozen=True)
class Folder:
    """Nothing is unpacked: a member of a zip file is read when it is wanted."""

    path: Path

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        """Without the listing and the open archive, for a process in any working directory."""
        return Folder, (self.path.absolute(),)

    def entries(self, suffixes: tuple[str, ...], part: str) -> list[Entry]:
        """The files of some kinds. Of `train` and `test` subfolders, only the wanted one counts."""
        found = [entry for entry in self._all if entry.suffix.lower() in suffixes]
        depth = _shared_depth(found)
        tops = {entry.parts[depth].lower() for entry in found if len(entry.parts) > depth + 1}
        if len(tops) > 1 and tops <= {name for names in PARTS.values() for name in names}:
            wanted = next((name for name in PARTS[part] if name in tops), None)
            found = [entry for entry in found if entry.parts[depth].lower() == wanted]
        return sorted(found, key=_natural)

    def read(self, entry: Entry) -> bytes:
        try:
            if self._archive is None:
                file = self.path.parent / entry if self.path.is_file() else self.path / entry
                self._require_small(entry, file.stat().st_size)
                return file.read_bytes()
            member = self._members[entry]
            self._require_small(entry, member.file_size)
            with self._archive.open(member) as packed:
                return packed.read(member.file_size + 1)
        except LimitError:
            raise
        except Exception as error:
            raise DataError(f"{self.where(entry)} cannot be read: {first_line(error)}") from error

    def where(self, entry: Entry) -> str:
        if self._archive:
            return f"{entry} in {self.path}"
        return str(self.path if self.path.is_file() else self.path / entry)

    @cached_property
    def _archive(self) -> zipfile.ZipFile | None:
        if self.path.is_dir() or self.path.suffix.lower() != ".zip":
            return None
        try:
            return zipfile.ZipFile(self.path)
        except Exception as error:
            raise DataError(f"{self.path} is damaged or incomplete: {first_line(error)}") from error

    @cached_property
    def _members(self) -> dict[Entry, zipfile.ZipInfo]:
        members = self._archive.infolist() if self._archive else []
        return {
            Entry(item.filename.replace("\\", "/")): item for item in members if not item.is_dir()
        }

    @cached_property
    def _all(self) -> list[Entry]:
        if self._archive is None and self.path.is_file():
            return [Entry(self.path.name)]
        found = list(self._members) if self._archive else self._walk()
        if len(found) > MOST_FILES:
            raise LimitError(f"{self.path} holds over {MOST_FILES:,} files.")
        return [entry for entry in found if not any(map(_is_clutter, entry.parts))]

    def _walk(self) -> list[Entry]:
        found: list[Entry] = []
        visited = set()
        for top, folders, files in os.walk(self.path, followlinks=True):
            # A link may lead in a circle.
            if (real := Path(top).resolve()) in visited:
                folders.clear()
                continue
            visited.add(real)
            folders[:] = sorted(name for name in folders if not _is_clutter(name))
            found += [Entry(*Path(top).relative_to(self.path).parts, name) for name in files]
        return found

    def _require_small(self, entry: Entry, size: int) -> None:
        if size > MOST_FILE_BYTES:
            raise LimitError(f"{self.where(entry)} is larger than {MOST_FILE_BYTES >> 20} MB.")


def folder_labels(entries: list[Entry]) -> list[str] | None:
    """The subfolder of each file, at the first level where they differ. None if some have none."""
    depth = _shared_depth(entries)
    if any(len(entry.parts) <= depth + 1 for entry in entries):
        return None
    return [entry.parts[depth] for entry in entries]


def _shared_depth(entries: list[Entry]) -> int:
    levels = zip(*(entry.parts[:-1] for entry in entries), strict=False)
    return sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, levels))


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _natural(entry: Entry) -> list[list[str]]:
    """Sorts 2.png before 10.png."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(entry)).split("/"), [str(entry)]]
