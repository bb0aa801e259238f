"""A highlighted text in the terminal."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from rulelens.reasons.highlight import Highlight, Stretch
from rulelens.report.terminal import lines, literal

STYLES = {"for": "bold underline blue", "against": "italic reverse dark_orange"}


@lines.register
def highlight_lines(highlight: Highlight) -> Iterator[RenderableType]:
    yield Text.assemble(*map(_stretch, highlight.stretches))
    if highlight.sum:
        yield literal(highlight.sum, "dim")


def _stretch(stretch: Stretch) -> Text:
    """Brackets show the marks where there is no colour."""
    if not stretch.kind:
        return literal(stretch.text)
    figure = f" {stretch.figure}".rstrip()
    return Text.assemble("[", literal(stretch.text, STYLES[stretch.kind]), (figure, "bold"), "]")
