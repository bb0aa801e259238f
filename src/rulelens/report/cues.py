"""Cues, a comparison and a repair in the terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.text import Text

from rulelens.audit.cues import Cue
from rulelens.audit.findings import Audit
from rulelens.audit.outcomes import Comparison, Repair
from rulelens.report.terminal import lines, literal, table
from rulelens.rules.wording import class_text, percent, plural

NO_CUES = "No cue was found among those that were tried."
UNCONFIRMED = "These concepts were tried too, but editing them turns too few answers to be sure of."
MOST_SHOWN = 20


def cue_lines(audit: Audit) -> Iterator[RenderableType]:
    yield Text(f"Cues: what the model leans on, in {plural(audit.samples, 'sample')}", "bold")
    sure = [cue for cue in audit.cues if cue.confirmed]
    yield _cues(sure) if sure else NO_CUES
    if unsure := audit.cues[len(sure) :]:
        yield Text(f"\n{UNCONFIRMED}")
        yield _cues(unsure, len(sure))
    yield literal(audit.scope, "dim")


@lines.register
def comparison_lines(found: Comparison) -> Iterator[RenderableType]:
    samples = plural(found.samples, "sample")
    yield Text(f"The models agree on {percent(found.agreement)} of {samples}.", "bold")
    if found.accuracies:
        yield "Accuracy went from {} to {}.".format(*map(percent, found.accuracies))
    yield ""
    if cues := [(cue.text, cue.fate, str(cue.old), str(cue.new)) for cue in found.cues]:
        yield table(("cue", "", "answers that it changes, before", "after"), cues, left=2)
    else:
        yield "No cue was found in either. An audit says what is looked for."
    counts = Counter(rule.fate for rule in found.rules)
    yield Text("\nRules: " + ", ".join(f"{n:,} {fate}" for fate, n in counts.items()), "bold")
    rows = []
    for rule in [rule for rule in found.rules if rule.fate != "stayed"][:MOST_SHOWN]:
        numbers = ("-" if at is None else str(at) for at in (rule.before, rule.after))
        rows.append((rule.outcome, rule.fate, *numbers, f"{rule.samples:,}", percent(rule.overlap)))
    if rows:
        yield table(("class", "", "rule before", "after", "samples", "overlap"), rows, left=2)


@lines.register
def repair_lines(done: Repair) -> Iterator[RenderableType]:
    yield literal(f"Rejected: {'; '.join(done.cues)}", "bold")
    unseen = "kept out of the repair, though not out of the first training"
    origin = "of test data" if done.on_test else unseen
    yield f"Measured on {plural(done.samples, 'sample')} {origin}.\n"
    names = {
        "changed": "answers that change with the cues",
        "right": "accuracy",
        "fairly_right": "accuracy when the cues say nothing",
    }
    sides = [side for side in (done.before, done.after) if side]
    rows = [(text, *(str(getattr(side, name)) for side in sides)) for name, text in names.items()]
    yield table(("", "before", "after")[: 1 + len(sides)], rows)
    if done.leans_on:
        yield Text(
            "\nThose figures cover only what was rejected. The copy leans most on these; is "
            "any the rest of it?"
        )
        yield _cues(done.leans_on)
    if done.added:
        yield Text(
            "\nOnly PyTorch classifiers with one input are retrained here. Train yours on the "
            f"{len(done.added):,} new samples."
        )


def _cues(cues: Sequence[Cue], first: int = 0) -> RenderableType:
    if cues[0].effect:
        rows = [(str(at), cue.text, str(cue.effect), cue.direction) for at, cue in enumerate(cues)]
        return table(("", "column", "answers that change", "which way"), rows, left=4)
    headers = ["", "cue", "speaks for", "lost when taken out", "gained when put in"]
    headers += ["changed by a sham"] * bool(cues[0].sham)
    lines = [
        [str(at), cue.text, class_text(cue.favours or "")]
        + [str(rate) for rate in (cue.removal, cue.insertion, cue.sham) if rate]
        for at, cue in enumerate(cues, first)
    ]
    return table(headers, lines, left=3)
