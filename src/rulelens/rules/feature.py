"""What a person is told about a column of the feature matrix."""

from dataclasses import dataclass

from rulelens.rules.clock import Clock
from rulelens.rules.concept import Concept

Distribution = tuple[tuple[float | None, float], ...]
# What the column is called where the samples are bare texts.
TEXT = "text"


@dataclass(frozen=True)
class Region:
    """A box in an image, in pixels. Like a slice, it ends just before `bottom` and `right`."""

    top: int
    left: int
    bottom: int
    right: int

    def __post_init__(self) -> None:
        if not (0 <= self.top < self.bottom < 2**31 and 0 <= self.left < self.right < 2**31):
            raise ValueError("a region is empty")

    @property
    def centre(self) -> tuple[float, float]:
        """Row and column, where the middle of the first pixel is at 0."""
        return (self.top + self.bottom - 1) / 2, (self.left + self.right - 1) / 2


@dataclass(frozen=True)
class Part:
    """Some channels of a signal or a volume, and where it starts and stops on each other axis."""

    channels: tuple[int, ...]
    spans: tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Pattern:
    """A hidden feature of an image network."""

    channel: int | None
    """None for a unit of a dense layer."""
    place: str
    """In words, such as "at the top left"."""
    field: Region
    """The receptive field: the pixels that the feature was seen to respond to."""
    middle: float
    """The median value, which parts strong from weak."""


@dataclass(frozen=True)
class Filter:
    """A hidden feature of a text network, or a list of the phrases that excite one."""

    width: int
    """The words in a phrase."""
    exact: bool
    """Whether the feature reaches a threshold exactly when some phrase of the text does."""
    middle: float | None = None
    """The median value. Below it, a faint likeness is enough to reach a threshold."""
    listed: int | None = None
    """For a phrase list, its length."""


@dataclass(frozen=True)
class Feature:
    """One column of the feature matrix: what it is called, and what it stands for."""

    name: str
    """The column's name, in tables and exports."""
    categories: tuple[str, ...] = ()
    """For a categorical column, the names that its values index."""
    typical: float = 0.0
    """The value that a contribution is measured from: zero for a hidden feature."""
    flag: bool = False
    """Whether its values are 0 and 1, for no and yes."""
    alias: str | None = None
    """What the user has renamed it to."""
    pattern: Pattern | None = None
    """For a unit of an image network: its channel and its place."""
    filter: Filter | None = None
    clock: Clock | None = None
    """For dates and durations, whose values and thresholds are seconds."""
    distribution: Distribution = ()
    """For a column or a pixel: values and their shares, which a contribution is averaged over."""
    noun: str = ""
    """What a sentence calls it, where `name` is an identifier: "brightness in the corners"."""
    concept: Concept | None = None
    """For a concept: what was found out about it."""
    part: Part | None = None
    """For a hidden feature of a signal or a volume: what it mostly responds to."""
    phrase: str = ""
    """For words: the word or phrase. The feature is 1 where the text in `column` has it."""
    first: bool = False
    """Whether the phrase counts only at the start of the text."""
    reach: int = 0
    """If not zero, the phrase is sought only in so many characters, as the model reads no more."""
    column: str = ""
    examples: tuple[str, ...] = ()
    """For a concept in texts: the words or phrases that show it."""
    contexts: tuple[str, ...] = ()
    """Short phrases in which those words fire it."""

    @property
    def lacking(self) -> str:
        """For words: the opposite of `name`."""
        return f'{self.column} {"does not start with" if self.first else "lacks"} "{self.phrase}"'

    @property
    def title(self) -> str:
        """What it is called in a sentence."""
        if self.alias:
            return self.alias
        if self.concept and self.concept.suggested:
            return f"{self.concept.suggested} (name suggested by a model)"
        if self.pattern and self.pattern.channel is not None:
            return f"pattern {self.pattern.channel}"
        return self.noun or self.name
