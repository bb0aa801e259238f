"""Small functions that the templates call."""

from collections.abc import Sequence

from rulelens.reasons.reason import Evidence
from rulelens.rules.wording import number, percent

# Evidence is listed down to this share of the strongest, in so many rows.
FAINTEST, MOST_ROWS = 0.02, 12


def rounded(share: float) -> str:
    """
    >>> rounded(0.384), rounded(0.002), rounded(0.998)
    ('38%', '0.2%', '99.8%')
    """
    return f"{share:.0%}" if 0.01 <= share <= 0.99 else percent(share)


def signed(value: float) -> str:
    """With two digits that count, so that nothing reads as zero.

    >>> signed(0.00123), signed(-123.4)
    ('+0.0012', '-120')
    """
    return "+" * (value > 0) + number(float(f"{value:.2g}"))


def weighty(evidence: Sequence[Evidence]) -> list[Evidence]:
    """Without what adds next to nothing."""
    sizes = [abs(item.contribution or 0) for item in evidence]
    least = max(FAINTEST * max(sizes, default=0), 1e-6)
    return [item for item, size in zip(evidence, sizes, strict=True) if size >= least][:MOST_ROWS]
