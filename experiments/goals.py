"""Whether the results come up to the published ones."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

from experiments.published import published_mean
from experiments.results import Results
from experiments.rows import Row, rule_budget
from experiments.running import TABLES

ACCURACY_SLACK, FIDELITY_SLACK = 1, 2
# Standard errors on either side of a 95% interval.
NOISE = 1.96

Lines = list[list[str]]


@dataclass(frozen=True)
class Pair:
    """A row that has been run, beside the paper's."""

    table: str
    row: Row
    results: Results

    def ours(self, measure: str, method: str | None = None) -> float:
        key = self.row.key if method is None else f"{self.row.name}, {method}"
        return fmean(self.results.values(self.table, key, measure) or [math.nan])

    def theirs(self, measure: str) -> float | None:
        return published_mean(self.table, self.row.name, measure)

    def line(self, *cells: str, met: bool) -> list[str]:
        return [f"`{self.table}`", self.row.name, *cells, "yes" if met else "**no**"]


def goals(results: Results) -> dict[str, Lines]:
    pairs = [
        Pair(table.key, row, results)
        for table in TABLES.values()
        for row in table.rows
        if results.of(table.key, row.key)
    ]
    networks = [pair for pair in pairs if pair.row.is_network and pair.row.method != "compact"]
    plain = ["Table", "Row", "Paper", "Ours", "Met"]
    sizes = ["Table", "Row", "Rules: paper, ours", "Paper fidelity: paper, ours", "Noise"]
    return {
        "accuracy": [plain, *_near(networks, "test", ACCURACY_SLACK)],
        "fidelity": [plain, *_near(networks, "paper_fidelity", FIDELITY_SLACK)],
        "compact": [[*sizes, "Explained: dimlp, compact", "Met"], *_compact(pairs)],
    }


def _near(pairs: list[Pair], measure: str, slack: float) -> Iterator[list[str]]:
    for pair in pairs:
        if (theirs := pair.theirs(measure)) is not None:
            ours = 100 * pair.ours(measure)
            yield pair.line(f"{theirs:.1f}", f"{ours:.1f}", met=ours >= theirs - slack)


def _compact(pairs: list[Pair]) -> Iterator[list[str]]:
    for pair in pairs:
        if pair.row.method != "compact" or not (budget := rule_budget(pair.table, pair.row.name)):
            continue
        theirs, ours = pair.theirs("paper_fidelity"), 100 * pair.ours("paper_fidelity")
        samples = pair.results.values(pair.table, pair.row.key, "samples")
        # Folds test different samples, but the image paper's trials all test the same.
        count = sum(samples) if pair.table.startswith("text") else samples[0]
        noise = NOISE * math.sqrt(theirs * (100 - theirs) / count)
        exact, compact = (100 * pair.ours("explained", method) for method in ("dimlp", "compact"))
        yield pair.line(
            f"{pair.theirs('rules'):.0f}, {pair.ours('rules'):.0f}",
            f"{theirs:.1f}, {ours:.1f}",
            f"{noise:.1f}",
            f"{exact:.1f}, {compact:.1f}",
            met=pair.ours("rules") <= budget and ours >= theirs - noise and compact >= exact,
        )
