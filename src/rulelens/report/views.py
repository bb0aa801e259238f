"""The views of each type of result. Importing a module registers those that it holds."""

from functools import singledispatch

from rulelens.report import audit  # noqa: F401
from rulelens.report.terminal import lines

__all__ = ["lines", "notebook"]


@singledispatch
def notebook(result: object) -> str | None:
    """HTML. Without any, a notebook shows the result's text."""
    return None
