"""An audit in the terminal."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from rulelens.audit.findings import Audit
from rulelens.report.cues import cue_lines
from rulelens.report.terminal import lines, table
from rulelens.rules.wording import class_text, percent

NO_LABELS = "Not examined: this needs true labels."
NO_WEAK_SPOTS = "Under no rule is the model wrong clearly more often than elsewhere."
NO_CONTRARY = (
    "Of the words or conditions that the rules use, the model counts none clearly against what "
    "the labels say."
)
NOT_MOVABLE = (
    "Not examined: what these rules test cannot be changed alone. Audit rules on the units."
)


def no_contrary(audit: Audit) -> str:
    if audit.contrary is not None:
        return NO_CONTRARY
    return NO_LABELS if audit.weak_spots is None else NOT_MOVABLE


@lines.register
def audit_lines(audit: Audit) -> Iterator[RenderableType]:
    yield from cue_lines(audit)

    yield Text("\nWeak spots: where the model is often wrong", "bold")
    spots = []
    for spot in audit.weak_spots or ():
        rule, interval = f"{spot.rule} ({class_text(spot.outcome)})", map(percent, spot.interval)
        spots.append((rule, str(spot.errors), " to ".join(interval), str(spot.other_errors)))
    empty = NO_LABELS if audit.weak_spots is None else NO_WEAK_SPOTS
    yield table(("under rule", "wrong", "interval", "elsewhere"), spots) if spots else empty

    yield Text("\nContrary evidence: what the model reads against the labels", "bold")
    rows = [
        (c.text, class_text(c.favours), *map(str, (c.raises, c.labelled, c.others_labelled)))
        for c in audit.contrary or ()
    ]
    headers = "evidence", "counts for", "raises its score", "so labelled with it", "without it"
    yield table(headers, rows, left=2) if rows else no_contrary(audit)
