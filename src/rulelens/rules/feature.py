"""What a person is told about a column of the feature matrix."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Feature:
    name: str
    categories: tuple[str, ...] = ()
    typical: float = 0.0
    """The value that a contribution is measured from: zero for a hidden feature."""
