"""Sizes past which work is refused before it starts. docs/limits.md lists them for users."""

from pathlib import Path

from rulelens.errors import LimitError

MOST_FEATURES = 250_000
MOST_INPUT_VALUES = 2**26
MOST_RULE_FILE_BYTES = 256 * 2**20

CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")


def require_memory(size: int, what: str) -> None:
    if size > (free := free_memory()):
        raise LimitError(
            f"{what} would need {size / 2**30:,.1f} GB of memory, but {free / 2**30:.1f} GB are "
            "free. Use fewer samples or features."
        )


def free_memory() -> int:
    import psutil

    free = int(psutil.virtual_memory().available)
    # Inside a container, the machine's free memory is not the limit.
    if CGROUP_LIMIT.is_file() and (limit := CGROUP_LIMIT.read_text().strip()).isdigit():
        return min(free, int(limit) - psutil.Process().memory_info().rss)
    return free
