"""Text on its way into a spreadsheet."""

import re

NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def inert(text: str) -> str:
    """The text with an apostrophe in front, if a spreadsheet would take it for a formula.

    >>> inert("=SUM(A1)"), inert("-1"), inert("benign")
    ("'=SUM(A1)", '-1', 'benign')
    """
    risky = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if risky and not NUMBER.fullmatch(text) else text
