"""Writing files so that they are either all complete or all as they were."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from rulelens.errors import OptionError, RulelensError

FilePath = str | os.PathLike[str]

_pending: ContextVar[dict[Path, Path] | None] = ContextVar("pending by target", default=None)


def write_text(path: FilePath, text: str) -> None:
    write_bytes(path, text.encode())


def write_bytes(path: FilePath, content: bytes) -> None:
    """Write beside the target, then rename: a crash or a full disk leaves the old file whole."""
    target = Path(path).resolve()
    with together() as pending, _writing(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary = target.with_name(f".rulelens-{secrets.token_hex(6)}.tmp")
        with pending.setdefault(target, temporary).open("wb") as file:
            if target.exists():
                pending[target].chmod(target.stat().st_mode & 0o777)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())


@contextmanager
def together() -> Iterator[dict[Path, Path]]:
    """No file that is written inside replaces an old one until all of them are on the disk."""
    if (pending := _pending.get()) is not None:
        yield pending
        return
    token = _pending.set(pending := {})
    try:
        yield pending
        for target, temporary in pending.items():
            with _writing(target):
                temporary.replace(target)
    finally:
        _pending.reset(token)
        for temporary in pending.values():
            with suppress(OSError):
                temporary.unlink()


@contextmanager
def reserved(paths: Iterable[Path], overwrite: bool) -> Iterator[None]:
    """Before long work: prove that its files can be written, and keep other runs from them."""
    with ExitStack() as stack:
        for path in paths:
            blocked = next((folder for folder in path.parents if folder.is_file()), None)
            if blocked or path.is_dir():
                fault = f"{blocked} is a file" if blocked else "it is a folder"
                raise OptionError(f"Cannot write {path}: {fault}.")
            with _writing(path):
                stack.enter_context(_folder(path.resolve().parent))
                stack.enter_context(_lock(path))
            if path.exists() and not overwrite:
                raise OptionError(f"{path} exists. Choose another place, or pass --overwrite.")
        yield


@contextmanager
def _folder(path: Path) -> Iterator[None]:
    """A folder that is made here and stays empty is removed again."""
    new = [folder for folder in (path, *path.parents) if not folder.exists()]
    path.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        with suppress(OSError):
            for folder in new:
                folder.rmdir()


@contextmanager
def _lock(path: Path) -> Iterator[None]:
    """The system's own lock, which does not outlive a run that is killed."""
    from filelock import FileLock, Timeout

    file = path.resolve().with_name(f".{path.name[:200]}.lock")
    try:
        held = FileLock(file, blocking=False).acquire()
    except Timeout:
        raise OptionError(
            f"Another run is about to write {path}. Wait for it, or choose another place."
        ) from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):  # Windows removes it only on release.
                file.unlink()


@contextmanager
def _writing(path: FilePath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RulelensError(f"Cannot write {path}: {error.strerror}.") from error
