"""The views of each type of result, for `Viewable`. Importing a module registers its own."""

from rulelens.report import audit, check, cues, notebook, reason, results
from rulelens.report.terminal import lines

__all__ = ["audit", "check", "cues", "lines", "notebook", "reason", "results"]
