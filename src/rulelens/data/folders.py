"""A folder or a zip file of samples, with a subfolder for each class."""

import os
import re
import zipfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from rulelens.data.text_files import decoded
from rulelens.errors import DataError, LimitError
from rulelens.runtime.foreign import reported_as

Entry = PurePosixPath
MOST_FILE_BYTES = 2**29
MOST_FILES = 5_000_000
CLUTTER = ("__macosx", "thumbs.db", "desktop.ini")
UTF8_FLAG = 0x800


@dataclass(frozen=True)
class Folder:
    """Nothing is unpacked: a member of a zip file is read when it is wanted."""

    path: Path

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        """Without the listing and the open archive, for a process in any working directory."""
        return Folder, (self.path.absolute(),)

    @cached_property
    def entries(self) -> list[Entry]:
        """Its files in order, without those that systems hide in folders."""
        if self._archive is None and self.path.is_file():
            return [Entry(self.path.name)]
        found = list(self._members) if self._archive else self._walk()
        if len(found) > MOST_FILES:
            raise LimitError(f"{self.path} holds over {MOST_FILES:,} files.")
        return sorted((e for e in found if not any(map(_is_clutter, e.parts))), key=_natural)

    def read(self, entry: Entry) -> bytes:
        where = self.where(entry)
        with reported_as(DataError, f"{where} cannot be read"):
            if self._archive is None:
                _require_small(where, Path(where).stat().st_size)
                return Path(where).read_bytes()
            member = self._members[entry]
            _require_small(where, member.file_size)
            with self._archive.open(member) as packed:
                return packed.read(member.file_size + 1)

    def where(self, entry: Entry) -> str:
        if self._archive:
            return f"{entry} in {self.path}"
        return str(self.path if self.path.is_file() else self.path / entry)

    @cached_property
    def _archive(self) -> zipfile.ZipFile | None:
        if self.path.is_dir() or self.path.suffix.lower() != ".zip":
            return None
        with reported_as(DataError, f"{self.path} is damaged or incomplete"):
            return zipfile.ZipFile(self.path)

    @cached_property
    def _members(self) -> dict[Entry, zipfile.ZipInfo]:
        members = self._archive.infolist() if self._archive else []
        named = ((_name(item).replace("\\", "/"), item) for item in members)
        return {Entry(name): item for name, item in named if not name.endswith("/")}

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


def _name(item: zipfile.ZipInfo) -> str:
    """zipfile takes unflagged names for code page 437. macOS writes UTF-8, and Windows 850."""
    # From Python 3.12, it also knows the extra field in which some programs repeat a name.
    repeated = item.filename != item.orig_filename.replace(os.sep, "/")
    if item.flag_bits & UTF8_FLAG or repeated or item.filename.isascii():
        return item.filename
    return decoded(item.orig_filename.encode("cp437"), "cp850")


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in CLUTTER


def _natural(entry: Entry) -> list[list[str]]:
    """Sorts 2.png before 10.png."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(entry)).split("/"), [str(entry)]]


def _require_small(where: str, size: int) -> None:
    if size > MOST_FILE_BYTES:
        raise LimitError(f"{where} is larger than {MOST_FILE_BYTES >> 20} MB.")
