"""The generated part of each page in docs/results/benchmarks, between two comments that name it."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from benchmarks.store import RECORDED, Row

PAGES = Path(__file__).parent.parent / "docs" / "results" / "benchmarks"


def page_for(name: str, results: Path) -> Path:
    """Results that are kept elsewhere get a page of their own, beside them."""
    return (PAGES if results.resolve() == RECORDED.resolve() else results) / f"{name}.md"


def write_part(page: Path, name: str, text: str) -> None:
    opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
    text_so_far = (page if page.exists() else PAGES / page.name).read_text("utf-8")
    head, _, rest = text_so_far.partition(opening)
    _, found, tail = rest.partition(closing)
    if not found:
        raise SystemExit(f"{page} has no {opening} and {closing}. Put them back.")
    page.parent.mkdir(parents=True, exist_ok=True)
    page.write_text(f"{head}{opening}\n\n{text}\n\n{closing}{tail}", "utf-8")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """In Markdown. Short rows are filled up with empty cells."""
    lines = []
    for row in [header, ["---"] * len(header), *rows]:
        cells = [str(cell).replace("|", r"\|") for cell in row] + [""] * (len(header) - len(row))
        lines.append("|" + "".join(f" {cell} |" if cell else " |" for cell in cells))
    return "\n".join(lines)


def figure(value: float) -> str:
    """Two significant digits, or a whole number."""
    return f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"


def percent(share: float) -> str:
    return f"{100 * share:.1f}"


def duration(row: Row) -> str:
    """A run's seconds, or why it has none."""
    if row["status"] == "failed":
        return f"failed: {row['error']}"
    return f"capped at {row['seconds']:g}" if row["status"] == "capped" else figure(row["seconds"])


def measured_on(rows: Iterable[Row]) -> str:
    return f"Measured on: {'; '.join(sorted({row['machine'] for row in rows}))}."
