"""How a result shows itself, although all that renders it lies above it, in `report`."""

import io
from collections.abc import Iterator
from typing import Any


class Viewable:
    """A result that reads well in `print`, in IPython and in a notebook.

    All three are made from the lines that `report.views` has for its type. A dataclass without
    lines of its own shows its fields.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # IPython would take a subclass's `__repr__` before an inherited `_repr_pretty_`.
        cls._repr_pretty_ = Viewable._repr_pretty_  # type: ignore[method-assign]

    def __rich_console__(self, *_: Any) -> Iterator[Any]:
        return views().lines(self)

    def __str__(self) -> str:
        return _text(self)

    def _repr_html_(self) -> str:
        return views().notebook.cell(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """As an item of a list or a dict, a result that has a short `<repr>` keeps to that."""
        brief = len(printer.stack) > 1 and repr(self).startswith("<")
        first, *others = (repr(self) if brief else _text(self)).split("\n")
        printer.text(first)
        for line in others:
            printer.break_()
            printer.text(line)


def views() -> Any:
    """The package's one import from a higher layer."""
    from rulelens.report import views

    return views


def _text(result: Viewable) -> str:
    """What a terminal shows, without the colours."""
    from rich.console import Console

    out = io.StringIO()
    Console(file=out, width=400, color_system=None, force_jupyter=False).print(result)
    return "\n".join(line.rstrip() for line in out.getvalue().rstrip().split("\n"))
