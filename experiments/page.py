"""docs/results/papers.md, from the recorded results and the text in page.md.jinja."""

from pathlib import Path

import jinja2
import numpy as np

from experiments.goals import goals
from experiments.published import PUBLISHED
from experiments.results import Results
from experiments.rows import Row, Table
from experiments.running import TABLES

PAGE = Path(__file__).parent.parent / "docs" / "results" / "papers.md"
TEMPLATE = Path(__file__).with_name("page.md.jinja")

HEADINGS = {
    "c": "C",
    "train": "Tr. acc.",
    "test": "Tst. acc.",
    "paper_fidelity": "Paper fidelity",
    "rules_1": "Rul. acc. (1)",
    "median": "Its median",
    "svm": "SVM acc.",
    "rules_2": "Rul. acc. (2)",
    "rules": "Rules",
    "conditions": "Conditions a rule",
    "all_conditions": "Conditions in all",
    "train_fidelity": "Tr. fidelity",
    "fidelity": "Fidelity",
    "explained": "Explained",
    "coverage": "Coverage",
    "p": "p",
    "paired_p": "p, paired",
}
COUNTS = ("rules", "conditions", "all_conditions")
# SciPy integrates Tukey's distribution numerically, and smaller values are its rounding error.
LEAST_TUKEY_P = 1e-10


def write_page(path: Path, results: Results) -> None:
    path.write_text(page(results), "utf-8", newline="\n")


def page(results: Results) -> str:
    def ours(table: str, row: str, measure: str) -> str:
        return figure(measure, results.values(table, row, measure), deviation=False)

    def theirs(table: str, row: str, measure: str) -> str:
        return PUBLISHED[table][row][measure].split()[0]

    template = jinja2.Template(
        TEMPLATE.read_text("utf-8"), undefined=jinja2.StrictUndefined, keep_trailing_newline=True
    )
    return template.render(
        table=lambda key: _section(TABLES[key], results),
        goals={name: _markdown(lines) for name, lines in goals(results).items()},
        ours=ours,
        theirs=theirs,
    )


def figure(measure: str, values: list[float], deviation: bool = True) -> str:
    """The mean over the trials, and in brackets the standard deviation.

    >>> figure("test", [0.8, 0.9]), figure("rules", [1570]), figure("p", [0.00123])
    ('85.0 (7.1)', '1570', '0.0012')
    """
    if not values:
        return "not run"
    if measure in ("c", "p", "paired_p"):
        return f"{values[0]:.2g}"
    scaled = np.array(values) * (1 if measure in COUNTS else 100)
    if len(values) == 1:
        return f"{scaled[0]:.{0 if measure in ('rules', 'all_conditions') else 1}f}"
    return f"{scaled.mean():.1f}" + (f" ({scaled.std(ddof=1):.1f})" if deviation else "")


def _section(table: Table, results: Results) -> str:
    printed = PUBLISHED.get(table.key, {})
    theirs = {measure for row in printed.values() for measure in row}
    ours = {
        name for row in table.rows for trial in results.of(table.key, row.key) for name in trial
    }
    # Of the two ways to count conditions, each table keeps its paper's.
    shown = theirs | (ours - {"conditions", "all_conditions"})
    measures = [measure for measure in HEADINGS if measure in shown]
    lines = [["Row", "By", "Trials", *(HEADINGS[measure] for measure in measures)]]
    for row in table.rows:
        if row.name in printed and row.method != "compact":
            figures = (printed[row.name].get(measure, "") for measure in measures)
            lines.append([row.name, "paper", "", *figures])
        lines.append(["" if printed else row.name, *_ours(table, row, measures, results)])
    number = f"Table {table.key.partition('-')[2]}. " if printed else ""
    return f"### {number}{table.title} (`{table.key}`)\n\n{_markdown(lines)}"


def _ours(table: Table, row: Row, measures: list[str], results: Results) -> list[str]:
    trials = results.of(table.key, row.key)
    count = str(len(trials)) + (f" of {row.trials}" if len(trials) < row.trials else "")
    cells = [f"ours, {row.method}" if row.method else "ours", "" if table.needs else count]
    for measure in measures:
        values = [trial[measure] for trial in trials if measure in trial]
        if measure == "p" and values and "c" in trials[0] and values[0] < LEAST_TUKEY_P:
            cells.append(f"below {LEAST_TUKEY_P}")
        else:
            cells.append(figure(measure, values) if values else "")
    return cells


def _markdown(lines: list[list[str]]) -> str:
    head, *body = lines
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [head, ["---"] * len(head), *body])
