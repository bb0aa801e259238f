"""Files of plain text."""

from pathlib import Path

from rulelens.errors import DataError
from rulelens.limits import require_memory


def read_text(path: Path) -> str:
    try:
        require_memory(8 * path.stat().st_size, str(path))
        raw = path.read_bytes()
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error
    return decoded(raw)


def decoded(raw: bytes) -> str:
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def read_lines(path: Path) -> list[str]:
    """Only LF, CR and CR LF end a line. `str.splitlines` would also break inside sentences."""
    lines = read_text(path).replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return lines[:-1] if lines[-1] == "" else lines
