"""The recorded results: a JSON file for each benchmark, with a line for each run."""

import json
import os
import platform
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

RECORDED = Path(__file__).with_name("results")

Row = dict[str, Any]


@dataclass(frozen=True)
class Store:
    file: Path

    def rows(self) -> dict[str, Row]:
        return json.loads(self.file.read_text("utf-8")) if self.file.exists() else {}

    def put(self, key: str, row: Row) -> None:
        rounded = {
            name: float(f"{value:.5g}") if isinstance(value, float) else value
            for name, value in row.items()
        }
        self.keep(self.rows() | {key: rounded | {"machine": machine()}})

    def keep(self, rows: dict[str, Row]) -> None:
        """By way of a draft, so that an interruption loses nothing."""
        lines = [f" {json.dumps(key)}: {json.dumps(row)}" for key, row in sorted(rows.items())]
        self.file.parent.mkdir(parents=True, exist_ok=True)
        draft = self.file.with_suffix(".draft")
        draft.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
        draft.replace(self.file)


def machine() -> str:
    name = platform.processor() or platform.machine()
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        name = next(line for line in lines if line.startswith("model name")).partition(":")[2]
    return f"{name.strip()}, {os.cpu_count()} cores"
