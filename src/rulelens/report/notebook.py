"""A result in a notebook: its lines for the terminal, as HTML that needs no trust.

From a notebook that its reader has not signed, Jupyter strips frames, scripts and style sheets.
It leaves text, tables and inline styles, so these views are made of nothing else.
"""

import io
from collections.abc import Iterable, Iterator
from html import escape

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.segment import Segment
from rich.style import Style
from rich.table import Column, Table
from rich.text import Text

from rulelens.runtime.viewable import Viewable

# Between two dollar signs in a user's words, MathJax would otherwise find a formula.
CLASSES = "rulelens mathjax_ignore tex2jax_ignore"
# Each can be read on a light theme and on a dark one.
COLOURS = {
    "blue": "#2f7fd6", "cyan": "#14899a", "dark_orange": "#c7660a", "green": "#2b9348",
    "red": "#e03e3e",
}  # fmt: skip
TABLE = "margin:0;border-collapse:collapse;table-layout:auto;font-size:inherit"
CELL = "vertical-align:top;max-width:none;overflow-wrap:break-word"


def cell(result: Viewable, frame: str = "") -> str:
    """A `frame` with a fuller view takes the place of the lines wherever frames are let through."""
    console = Console(file=io.StringIO(), force_jupyter=False)
    lines = "".join(_blocks(result.__rich_console__(), console))
    plain = f'<div class="{CLASSES}" style="line-height:1.45">{lines}</div>'
    if not frame:
        return plain
    # The style reaches other notebooks in the same window, so it must depend on the frame.
    return f"<style>iframe + .rulelens {{ display: none }}</style>{frame}{plain}"


def _blocks(lines: Iterable[RenderableType], console: Console) -> Iterator[str]:
    for line in lines:
        html = _html(line, console)
        yield f'<div style="white-space:pre-wrap;min-height:0.7em">{html}</div>'


def _html(part: RenderableType, console: Console) -> str:
    match part:
        case str():
            return escape(part)
        case Text():
            return "".join(_span(own.text, own.style) for own in _segments(part, console))
        case Table():
            return _table(part, console)
        case Padding():
            inner = _html(part.renderable, console)
            return f'<div style="margin-left:{part.left / 2}em">{inner}</div>'
        case Viewable():
            return "".join(_blocks(part.__rich_console__(), console))
    raise NotImplementedError(f"{type(part).__name__} has no view for a notebook")


def _segments(text: Text, console: Console) -> Iterable[Segment]:
    # A text that has no spans is rendered without its own style, unless it is put into another.
    return Text.assemble(text).render(console)


def _span(text: str, style: Style | None) -> str:
    if not style:
        return escape(text)
    colour = style.color and COLOURS.get(style.color.name)
    declarations = {
        "font-weight:bold": style.bold,
        "font-style:italic": style.italic,
        "text-decoration:underline": style.underline,
        "opacity:0.72": style.dim,
        f"color:{colour}": colour,
    }
    css = ";".join(own for own, applies in declarations.items() if applies)
    return f'<span style="{css}">{escape(text)}</span>'


def _table(table: Table, console: Console) -> str:
    """A grid only lines things up, so it has no stripes and little padding."""
    padding = "0.2em 0.6em" if table.box else "0 0.5em 0 0"
    stripes = "" if table.box else ' style="background-color:transparent"'

    def entry(tag: str, column: Column, content: RenderableType) -> str:
        wrap = "nowrap" if column.no_wrap else "pre-wrap"
        css = f"{CELL};padding:{padding};text-align:{column.justify};white-space:{wrap}"
        if isinstance(content, str):
            content = Text(content, column.style)
        return f'<{tag} style="{css}">{_html(content, console)}</{tag}>'

    def row(tag: str, contents: Iterable[RenderableType]) -> str:
        pairs = zip(table.columns, contents, strict=True)
        return f"<tr{stripes}>{''.join(entry(tag, *pair) for pair in pairs)}</tr>"

    head = row("th", (column.header for column in table.columns))
    rows = zip(*(column.cells for column in table.columns), strict=True)
    body = "".join(row("td", contents) for contents in rows)
    head = f"<thead>{head}</thead>" * table.show_header
    return f'<table style="{TABLE}">{head}<tbody>{body}</tbody></table>'
