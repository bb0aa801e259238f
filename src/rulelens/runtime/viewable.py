"""How a result shows itself, although all that renders it lies above it, in `report`."""

import io
from collections.abc import Iterator
from typing import Any


class Viewable:
    """A result whose views `report.views` finds by its type, when one is first asked for.

    One that has a chart or a notebook view reaches those through `views` too.
    """

    def __rich_console__(self, *_: Any) -> Iterator[Any]:
        return views().lines(self)

    def __str__(self) -> str:
        """What a terminal shows, without the colours."""
        from rich.console import Console

        out = io.StringIO()
        Console(file=out, width=400, color_system=None, force_jupyter=False).print(self)
        return "\n".join(line.rstrip() for line in out.getvalue().rstrip().split("\n"))


def views() -> Any:
    """The package's one import from a higher layer."""
    from rulelens.report import views

    return views
