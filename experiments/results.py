"""The recorded results: a JSON file for each table, with the measures of each trial of each row."""

import json
from dataclasses import dataclass
from pathlib import Path

RECORDED = Path(__file__).with_name("results")

Measures = dict[str, float]


@dataclass(frozen=True)
class Results:
    folder: Path

    def of(self, table: str, row: str) -> list[Measures]:
        """In the order of the trials. They run in that order, so there are no gaps."""
        return self._read(table).get(row, [])

    def values(self, table: str, row: str, measure: str) -> list[float]:
        return [trial[measure] for trial in self.of(table, row)]

    def add(self, table: str, row: str, measures: Measures) -> None:
        rounded = {name: float(f"{value:.6g}") for name, value in measures.items()}
        self._write(table, self._read(table) | {row: [*self.of(table, row), rounded]})

    def forget(self, table: str, row: str) -> None:
        self._write(table, {name: kept for name, kept in self._read(table).items() if name != row})

    def _read(self, table: str) -> dict[str, list[Measures]]:
        file = self.folder / f"{table}.json"
        return json.loads(file.read_text("utf-8")) if file.exists() else {}

    def _write(self, table: str, rows: dict[str, list[Measures]]) -> None:
        """A line for each trial, and by way of a draft, so that an interruption loses nothing."""
        blocks = [
            f" {json.dumps(name)}: [\n  " + ",\n  ".join(map(json.dumps, trials)) + "\n ]"
            for name, trials in sorted(rows.items())
        ]
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = self.folder / f"{table}.draft"
        draft.write_text("{\n" + ",\n".join(blocks) + "\n}\n", "utf-8")
        draft.replace(draft.with_suffix(".json"))
