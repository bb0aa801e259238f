"""A check in the terminal."""

from collections import Counter
from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from rulelens.audit.monitoring.findings import Check, Shift
from rulelens.report.terminal import lines, literal, table
from rulelens.rules.wording import percent, plural

MOST_SHOWN = 12
ASKED = {
    None: "No model was asked, so fidelity is not known.",
    "own": "The model is the one that the rules were made for.",
    "new": "The model is a new one.",
}


@lines.register
def check_lines(check: Check) -> Iterator[RenderableType]:
    verdict, colour = ("passed", "green") if check.passed else ("failed", "red")
    yield Text(f"The check of {plural(check.samples, 'sample')} {verdict}.", f"bold {colour}")
    yield from (literal(f"  {text}") for text in check.failures)
    yield Text(f"\n{ASKED[check.model]}")
    for name, score in (("Fidelity", check.fidelity), ("Accuracy", check.accuracy)):
        if score:
            before = "" if score.before is None else f", and was {percent(score.before)}"
            yield Text(f"{name} is {score.now}{before}.")
    if check.agreement:
        yield Text(f"The two models agree on {check.agreement}.")
    if check.faults:
        yield Text("\nWhat looks broken", "bold")
        yield from map(literal, check.faults)
    yield from _shift_lines(check)
    if check.unknown:
        yield Text("\nNew categories", "bold")
        rows = [
            (
                own.column,
                ", ".join(own.values) or "(too rare to name)",
                percent(own.before),
                str(own.now),
            )
            for own in check.unknown
        ]
        yield table(("column", "values", "before", "now"), rows, left=2)
    if check.slips:
        yield Text("\nRules with which the model agrees less", "bold")
        rows = [(str(own.rule), own.text, str(own.before), str(own.now)) for own in check.slips]
        yield table(("", "rule", "before", "now"), rows[:MOST_SHOWN], left=2)


def _shift_lines(check: Check) -> Iterator[RenderableType]:
    def row(own: Shift) -> tuple[str, ...]:
        return own.name, own.text, percent(own.before), percent(own.now.share), f"{own.psi:.2f}"

    counts = Counter(own.kind for own in check.shifts)
    compared = [plural(counts[kind], kind) for kind in ("column", "rule") if counts[kind]]
    compared += ["the answers"] * counts["answers"]
    yield Text(f"\nShifts, among {', '.join(compared)}", "bold")
    if not check.shifted:
        yield "None is both notable and more than chance."
        return
    headers = "", "what moved most", "before", "now", "PSI"
    # One column moves many rules, which must not crowd out the other columns.
    shown = [
        own
        for kind in ("answers", "column", "rule")
        for own in [own for own in check.shifted if own.kind == kind][:MOST_SHOWN]
    ]
    yield table(headers, list(map(row, shown)), left=2)
    if more := len(check.shifted) - len(shown):
        yield f"The JSON has {more:,} more."
