"""What a model has answered for each text, so that it is never asked twice and nothing is lost."""

import hashlib
import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from rulelens.errors import OptionError, RulelensError, SuspectDataError, first_line
from rulelens.runtime.deadline import OutOfTime
from rulelens.runtime.files import FilePath
from rulelens.runtime.limits import require_memory
from rulelens.runtime.progress import task
from rulelens.runtime.workers import checkpoint

# No more answers than these are lost when a call fails.
BATCH = 128
FORMAT = "rulelens answers 1"
# Such an answer may be a passing fault, so a later run asks again.
UNANSWERED = ("null", "NaN")
# Answers that took the model so many seconds are saved after any error, also one of the user's.
WORTH_SAVING = 10.0

Ask = Callable[[list[str]], list[Any]]


class AnswerCache:
    """Each answer is JSON under a digest of its text. A file has one a line, below its heading."""

    def __init__(self, model: str, path: FilePath | None = None) -> None:
        """`model` tells one model from another, as far as that can be seen from outside."""
        self._heading = f"{FORMAT} {model}\n"
        self._path = None if path is None else Path(path)
        self._known: dict[str, str] = {}
        self._seconds = 0.0
        self._saved_for: BaseException | None = None
        if self._path:
            self._read(self._path)

    def __len__(self) -> int:
        return len(self._known)

    def __getstate__(self) -> dict[str, Any]:
        """Only the process that opened the file writes to it."""
        return vars(self) | {"_path": None, "_saved_for": None}

    def answers(self, texts: Sequence[str], ask: Ask) -> list[Any]:
        keys = list(map(_key, texts))
        self._learn(dict(zip(keys, texts, strict=True)), ask)
        return json.loads(f"[{','.join(self._known[key] for key in keys)}]")

    def fetch(self, texts: Sequence[str], ask: Ask, title: str | None) -> None:
        """Many at once. If the model fails or is interrupted, even quick answers are saved."""
        with self.guarded(seconds=0):
            self._learn({_key(text): text for text in texts}, ask, title)

    @contextmanager
    def guarded(self, seconds: float | None = None) -> Iterator[None]:
        """Whatever goes wrong inside says where the answers are, if they took so long to get."""
        try:
            yield
        except OutOfTime:
            raise
        except BaseException as error:
            least = WORTH_SAVING if seconds is None else seconds
            if self._known and self._seconds >= least and error is not self._saved_for:
                self._saved_for = error
                _say(error, self._rescued())
            raise

    def _learn(self, texts: dict[str, str], ask: Ask, title: str | None = None) -> None:
        new = [key for key in texts if key not in self._known]
        with task(title, len(new)) as advance:
            for start in range(0, len(new), BATCH):
                checkpoint()
                keys, began = new[start : start + BATCH], time.monotonic()
                found = ask([texts[key] for key in keys])
                self._seconds += time.monotonic() - began
                batch = {
                    k: json.dumps(own, default=str) for k, own in zip(keys, found, strict=True)
                }
                self._known |= batch
                if self._path:
                    self._append(self._path, _lines(batch))
                advance(len(keys))

    def _rescued(self) -> str:
        if path := self._path:
            return f"The {len(self):,} answers so far are in {path}. A new run goes on from them."
        handle, name = tempfile.mkstemp(".txt", "rulelens-answers-")
        os.close(handle)
        self._append(Path(name), self._heading + _lines(self._known))
        return (
            f"The {len(self):,} answers so far are saved. To go on from them, run this again with "
            f"cache={name!r}, or --cache on the command line."
        )

    def _read(self, path: Path) -> None:
        size = path.stat().st_size if path.is_file() else 0
        if not size:
            return self._append(path, self._heading)
        require_memory(4 * size, str(path))
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            if (heading := file.readline(2 * len(self._heading))).split() != self._heading.split():
                fault = "another model's" if heading.startswith(FORMAT) else "no file of"
                raise OptionError(f"The cache {path} is {fault} answers. Name a new file.")
            line = heading
            for line in file:
                key, _, answer = line.strip().partition(" ")
                # A line that a crash has cut short is asked about again.
                with suppress(ValueError, RecursionError):
                    if isinstance(json.loads(answer), list):
                        self._known[key] = answer
        return self._append(path, "" if line.endswith("\n") else "\n")

    @staticmethod
    def _append(path: Path, text: str) -> None:
        try:
            with path.open("a", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise OptionError(f"Cannot write the cache {path}: {first_line(error)}") from error


def _say(error: BaseException, note: str) -> None:
    """In the message where that is ours, since the command line prints nothing else."""
    if isinstance(error, SuspectDataError):
        error.doubt += f" {note}"
    elif isinstance(error, RulelensError):
        error.args = (f"{str(error).rstrip('.')}. {note}",)
    else:
        error.add_note(note)


def _key(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=12).hexdigest()


def _lines(answers: dict[str, str]) -> str:
    sound = (pair for pair in answers.items() if not any(own in pair[1] for own in UNANSWERED))
    return "".join(f"{key} {answer}\n" for key, answer in sound)
