"""The views of each type of result. Importing a module registers those that it holds."""

from functools import singledispatch

from rulelens.reasons.reason import Reason
from rulelens.report import (
    audit,  # noqa: F401
    reason,
)
from rulelens.report.terminal import lines

__all__ = ["figure", "lines", "notebook"]


@singledispatch
def notebook(result: object) -> str | None:
    """HTML. Without any, a notebook shows the result's text."""
    return None


notebook.register(Reason, reason.notebook)
figure = reason.figure
