"""How much memory a process holds, in megabytes."""

from contextlib import suppress
from pathlib import Path

import psutil

MEGABYTE = 10**6


def resident(process: psutil.Process) -> float:
    return process.memory_info().rss / MEGABYTE


def unmapped(process: psutil.Process) -> float:
    """Resident memory less the pages of mapped files, which the system can take back at will."""
    memory = process.memory_info()
    return (memory.rss - getattr(memory, "shared", 0)) / MEGABYTE


def peak(process: psutil.Process) -> float:
    """The highest resident size on Linux. Elsewhere the present one, so ask often.

    `getrusage` would not do: a new process starts with the peak of its parent.
    """
    with suppress(OSError):
        for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                return int(line.split()[1]) * 1024 / MEGABYTE
    return resident(process)


def forget_peak() -> None:
    """Start this process's peak anew, so that setting a job up does not count."""
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")
