"""Writing a file so that it is either complete or as it was."""

import os
import secrets
from pathlib import Path

from rulelens.errors import RulelensError

FilePath = str | os.PathLike[str]


def write_text(path: FilePath, text: str) -> None:
    write_bytes(path, text.encode())


def write_bytes(path: FilePath, content: bytes) -> None:
    """Write beside the target, then rename: a crash or a full disk leaves the old file whole."""
    target = Path(path).resolve()
    draft = target.with_name(f".rulelens-{secrets.token_hex(6)}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                if target.exists():
                    draft.chmod(target.stat().st_mode & 0o777)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise RulelensError(f"Cannot write {path}: {error.strerror}.") from error
