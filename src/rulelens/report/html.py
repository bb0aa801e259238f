"""Plain data into one HTML file that needs nothing else."""

import base64
import hashlib
import html
import math
from functools import cache
from importlib import resources
from typing import Any

import jinja2
from markupsafe import Markup

from rulelens.report import audit, cues, filters, measures
from rulelens.report.terminal import printable
from rulelens.report.worries import worries
from rulelens.rules.wording import class_text, clauses, percent, plural

STYLES = ("base.css", "sheet.css", "trust.css", "samples.css", "cards.css", "print.css")
SCRIPTS = ("search.js", "rules.js", "reading.js", "calculator.js")


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


def framed(page: str, height: int) -> str:
    """For a notebook: inside a frame, styles reach neither in nor out."""
    # A frame resolves "#rule-3" against the notebook's address, unless it is told its own.
    page = page.replace("<head>", '<head><base href="about:srcdoc">', 1)
    return (
        f'<iframe title="rulelens" sandbox="allow-scripts" srcdoc="{html.escape(page)}" '
        f'style="width:100%;height:{height}px;border:0;resize:vertical"></iframe>'
    )


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("rulelens.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    script = "\n".join(['"use strict";', *map(_asset, SCRIPTS)])
    environment.filters |= {
        "percent": percent,
        "rounded": filters.rounded,
        "signed": filters.signed,
        "weighty": filters.weighty,
        "plural": plural,
        "class_text": class_text,
        "thousands": "{:,}".format,
        "log": math.log,
    }
    environment.globals |= {
        "style": Markup("\n".join(map(_asset, STYLES))),
        "script": Markup(script),
        "script_digest": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "measures": measures,
        "findings": audit,
        "cues": cues,
        "clauses": clauses,
        "worries": worries,
    }
    return environment


def _asset(name: str) -> str:
    return (resources.files("rulelens.report") / "templates" / name).read_text("utf-8")
