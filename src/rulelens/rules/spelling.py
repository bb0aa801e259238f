"""When two spellings are one value. Tables in memory, files and exports all follow this."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from rulelens.errors import DataError

# All of these are in the form that `folded` gives.
GAPS = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "nat", "none", "null"})
TRUTHS = {"true": "1", "yes": "1", "y": "1", "false": "0", "no": "0", "n": "0"}
# The sign, the digits without leading zeros, and the decimals without trailing ones.
NUMBER = re.compile(r"(?:\+|(-))?(?=\.?[0-9])0*([0-9]*)(?:\.([0-9]*?)0*)?")


def as_text(value: Any) -> str:
    """A value's exact spelling. A file may give one category as 3, 3.0 or "3"."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def folded(value: Any) -> str:
    """Without differences of letter case, spacing and Unicode form.

    >>> folded(" Annual  Income "), folded(3)
    ('annual income', '3')
    """
    return " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())


def spelling_key(value: Any) -> str:
    """What all the spellings of one value have in common. For a gap, that is the empty text.

    >>> [spelling_key(value) for value in ("Married ", "00710", 710.0, "0.50", True, "Yes", "N/A")]
    ['married', '710', '710', '0.5', '1', '1', '']
    """
    text = folded(as_text(value))
    if number := NUMBER.fullmatch(text):
        sign, whole, decimals = number.groups("")
        return f"{sign}{whole or 0}.{decimals}".removesuffix(".")
    return "" if text in GAPS else TRUTHS.get(text, text)


class Spellings:
    """Finds a column's known categories under any spelling."""

    def __init__(self, column: str, categories: Sequence[str]) -> None:
        self.column, self.categories = column, categories
        self.exact = {text: at for at, text in enumerate(categories)}
        self.by_key: dict[str, list[int]] = {}
        for at, text in enumerate(categories):
            self.by_key.setdefault(spelling_key(text) or folded(text), []).append(at)

    def find(self, value: Any) -> int | None:
        """The place of the category that a value spells. The exact spelling wins.

        A category such as "None" is found as "none", but not under other spellings of a gap.

        >>> known = Spellings("plan", ["00710", "None"])
        >>> [known.find(value) for value in (710, "NONE", "NA", "other")]
        [0, 1, None, None]
        """
        if (at := self.exact.get(as_text(value))) is not None:
            return at
        found = self.by_key.get(spelling_key(value) or folded(value), [])
        if len(found) > 1:
            choices = " or ".join(repr(self.categories[at]) for at in found)
            raise DataError(
                f"{as_text(value)[:40]!r} in column {self.column!r} could be {choices}, which are "
                "different categories. Spell it exactly like one of them."
            )
        return found[0] if found else None
