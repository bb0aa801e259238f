"""Running a job in a process of its own, with a clock, a time cap and a watch on its memory."""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, TypeVar

import psutil

from benchmarks import memory

ROOT = Path(__file__).parent.parent
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
POLL_SECONDS = 0.05
# One timing of a run that short is mostly noise.
SHORT_SECONDS, SHORT_REPEATS = 0.5, 3

Result = TypeVar("Result")


@dataclass(frozen=True)
class Outcome:
    status: Literal["done", "capped", "failed"]
    seconds: float = 0
    """For a capped run, the cap."""
    before_mb: float = 0
    peak_mb: float = 0
    unmapped_mb: float = 0
    value: Any = None
    error: str = ""

    def figures(self) -> dict[str, Any]:
        if self.status == "failed":
            return {"status": self.status, "error": self.error}
        return {
            "status": self.status,
            "seconds": self.seconds,
            "peak_mb": self.peak_mb,
            "added_mb": max(self.peak_mb - self.before_mb, 0),
            "unmapped_mb": self.unmapped_mb,
        }


class Clock:
    """A job's way to say which part of it counts. Call `time` once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        """For the job's own files too. It is removed afterwards, even if the job is capped."""
        self.seconds = self.peak_mb = 0.0

    def time(self, work: Callable[[], Result], repeat_if_short: bool = True) -> Result:
        memory.forget_peak()
        draft = self.folder / "starting"
        draft.write_text(str(memory.resident(psutil.Process())))
        draft.replace(self.folder / "started")
        self.seconds, result = timed(work)
        self.peak_mb = memory.peak(psutil.Process())
        (self.folder / "stopped").touch()
        if repeat_if_short and self.seconds < SHORT_SECONDS:
            self.seconds = min(self.seconds, fastest(work, SHORT_REPEATS - 1))
        return result


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def fastest(work: Callable[[], object], repeats: int) -> float:
    return min(timed(work)[0] for _ in range(repeats))


def isolated(
    job: Callable[[Clock], Any],
    cap: float = float("inf"),
    threads: int = 1,
    variables: Mapping[str, str] | None = None,
) -> Outcome:
    """What comes of `job`, which must pickle. The cap applies to the part that it times."""
    paths = filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])
    environment = {
        **os.environ,
        **dict.fromkeys(THREAD_VARIABLES, str(threads)),
        "PYTHONPATH": os.pathsep.join(paths),
        "CUDA_VISIBLE_DEVICES": "",
        **(variables or {}),
    }
    with tempfile.TemporaryDirectory(prefix="rulelens-job-") as name:
        folder = Path(name)
        (folder / "job").write_bytes(pickle.dumps(job))
        command = [sys.executable, "-c", f"import {__name__} as this; this.serve()", name]
        with (folder / "log").open("wb") as log:
            child = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        try:
            seen = _watch(child, folder, cap)
        finally:
            child.kill()
            child.wait()
        if seen.status != "capped" and child.returncode:
            return _failure(folder, child.returncode)
        if (folder / "started").exists():
            seen = replace(seen, before_mb=float((folder / "started").read_text()))
        if seen.status == "capped":
            return seen
        seconds, peak_mb, value = pickle.loads((folder / "result").read_bytes())
        return replace(seen, seconds=seconds, peak_mb=max(peak_mb, seen.peak_mb), value=value)


def serve() -> None:
    """The other process's side of `isolated`."""
    clock = Clock(Path(sys.argv[1]))
    value = pickle.loads((clock.folder / "job").read_bytes())(clock)
    (clock.folder / "result").write_bytes(pickle.dumps((clock.seconds, clock.peak_mb, value)))


def _watch(child: subprocess.Popen[bytes], folder: Path, cap: float) -> Outcome:
    process, start, peak, unmapped = psutil.Process(child.pid), None, 0.0, 0.0
    while child.poll() is None:
        if (folder / "started").exists() and not (folder / "stopped").exists():
            start = start or time.monotonic()
            with suppress(psutil.Error):
                peak = max(peak, memory.peak(process))
                unmapped = max(unmapped, memory.unmapped(process))
            if time.monotonic() - start > cap:
                return Outcome("capped", cap, peak_mb=peak, unmapped_mb=unmapped)
        time.sleep(POLL_SECONDS)
    return Outcome("done", peak_mb=peak, unmapped_mb=unmapped)


def _failure(folder: Path, code: int) -> Outcome:
    log = (folder / "log").read_text("utf-8", "replace").strip()
    print(log, file=sys.stderr)
    ended = f"ended by signal {-code}" if code < 0 else f"ended with status {code}"
    return Outcome("failed", error=log.splitlines()[-1] if log and code > 0 else ended)
