"""One sample, ready to be shown."""

from dataclasses import dataclass

from rulelens.modalities.image.pictures import Picture


@dataclass(frozen=True)
class Example:
    """One sample as a picture, as a marked text, or as the values that a rule tests."""

    network: str
    label: str | None
    picture: Picture | None = None
    text: tuple[tuple[str, str], ...] = ()
    cells: tuple[str, ...] = ()
