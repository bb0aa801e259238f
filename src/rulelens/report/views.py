"""The views of each type of result, for `Viewable`. Importing a module registers its own."""

from rulelens.report import audit, check, cues, reason
from rulelens.report.terminal import lines

__all__ = ["audit", "check", "cues", "lines", "reason"]
