"""Names, values and long expressions, spelled so that SQLite and DuckDB read them alike."""

from collections.abc import Sequence

from rulelens.errors import OptionError
from rulelens.rules.wording import number

# A chain of n terms is a tree of depth n, and both engines stop at a depth of 1,000.
LONGEST_CHAIN = 32
# DuckDB reads a plain literal as a decimal, which becomes the right double only up to this length.
EXACT_DIGITS = 15


def name(text: str) -> str:
    if not text:
        raise OptionError("SQL has no table or column with an empty name. Give it a name.")
    return _quoted(text, '"')


def string(text: str) -> str:
    return _quoted(text, "'")


def real(value: float) -> str:
    """A literal that reads as exactly this float.

    >>> real(30.0), real(0.1 + 0.2)
    ('30', '0.30000000000000004e0')
    """
    text = number(value)
    return text if "e" in text or len(text) <= EXACT_DIGITS else f"{text}e0"


def chain(operator: str, terms: Sequence[str]) -> str:
    """The terms with an associative operator between them, in brackets where they are many."""
    if len(terms) <= LONGEST_CHAIN:
        return operator.join(terms)
    starts = range(0, len(terms), LONGEST_CHAIN)
    groups = [operator.join(terms[start : start + LONGEST_CHAIN]) for start in starts]
    return chain(operator, [f"({group})" for group in groups])


def _quoted(text: str, quote: str) -> str:
    if "\0" in text:
        raise OptionError(
            f"{text!r} holds a NUL character, which SQL cannot. Rename it, or export to Python."
        )
    return quote + text.replace(quote, 2 * quote) + quote
