"""Files of plain text."""

import re
from pathlib import Path

from rulelens.errors import DataError
from rulelens.runtime.limits import require_memory

# Fixed-width exports fill up their cells with NUL.
PADDING = re.compile(r'\0(?<!\0\0)\0*+(?=[,;|\t"\r\n]|$)')


def read_text(path: Path) -> str:
    try:
        require_memory(4 * path.stat().st_size, str(path))
        raw = path.read_bytes()
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error
    return as_text(raw, str(path))


def as_text(raw: bytes, place: str) -> str:
    text = PADDING.sub("", decoded(raw))
    if "\0" in text:
        raise DataError(
            f"{place} has NUL bytes between its letters: it is UTF-16 without a byte-order mark, "
            "or no text. Save it as UTF-8."
        )
    return text


def decoded(raw: bytes, legacy: str = "windows-1252") -> str:
    from bs4.dammit import UnicodeDammit

    # It would log that an empty file could not be decoded.
    return (raw and UnicodeDammit(raw, user_encodings=["utf-8", legacy]).unicode_markup) or ""


def read_lines(path: Path) -> list[str]:
    return lines_of(read_text(path))


def lines_of(text: str) -> list[str]:
    """Only LF, CR and CR LF end a line. `str.splitlines` would also break inside sentences."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return lines[:-1] if lines[-1] == "" else lines
