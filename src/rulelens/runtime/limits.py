"""Sizes past which work is refused before it starts. docs/reference/limits.md lists them."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rulelens.errors import LimitError

MOST_FEATURES = 250_000
MOST_INPUT_VALUES = 2**26
MOST_RULE_FILE_BYTES = 256 * 2**20

OWN_CGROUPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def require_memory(size: int, what: str) -> None:
    if size > (free := free_memory()):
        raise LimitError(
            f"{what} would need {size / 2**30:,.1f} GB of memory, but {free / 2**30:.1f} GB are "
            "free. Use fewer samples or features."
        )


def free_memory() -> int:
    import psutil

    free, used = psutil.virtual_memory().available, psutil.Process().memory_info().rss
    return int(min([free, *(limit - used for limit in _cgroup_limits())]))


def _cgroup_limits() -> Iterator[int]:
    """A container or a batch job has less than the machine. Any group above it may set a limit."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.is_file() else ():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        # Version 1 has a tree for each controller, and version 2 one for all.
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents):
            with suppress(OSError, ValueError):  # Not mounted here, or "max".
                yield int((CGROUPS / controllers / group / name).read_text())
