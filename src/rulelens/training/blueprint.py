"""Everything about a trained network but its weights."""

import math
from dataclasses import dataclass

from rulelens.data.tables.columns import Columns
from rulelens.training.recipe import MOST_MEMBERS, MOST_STAIRS, SMALLEST_SIDE, Activation, Network


@dataclass(frozen=True)
class InputSpec:
    """The samples that a network takes."""

    shape: tuple[int, ...]
    """Of one sample: (features,), (tokens,) or (channels, height, width)."""
    resized: tuple[int, int] | None = None
    """The height and width to which the image CNN brings every image."""
    from_bytes: bool = False
    """Whether the images were bytes. The network takes them divided by 255."""
    vocabulary: tuple[str, ...] = ()
    """The word of each token id. Id 0 is padding."""
    columns: Columns | None = None
    """Those of a table. The network takes the matrix that they encode it as."""
    gaps: tuple[int, ...] = ()
    """The columns of numbers in which some training values were missing."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def categories(self) -> dict[int, int]:
        """For each column of category codes, the number of categories."""
        return self.columns.categorical if self.columns else {}

    @property
    def is_image(self) -> bool:
        return len(self.shape) == 3

    def admits(self, shape: tuple[int, ...]) -> bool:
        """Texts may have any length, and images that are resized any size."""
        fixed = 0 if self.vocabulary else 1 if self.resized else len(self.shape)
        return len(shape) == len(self.shape) and shape[:fixed] == self.shape[:fixed]


@dataclass(frozen=True)
class Blueprint:
    network: Network
    class_names: tuple[str, ...]
    intake: InputSpec
    hidden: tuple[int, ...] = ()
    activation: Activation = "relu"
    members: int = 1
    stairs: int = 50
    vector_size: int = 0

    def __post_init__(self) -> None:
        if len(self.class_names) < 2:
            raise ValueError("there are fewer than two classes")
        if len(self.intake.shape) not in (1, 3) or min((*self.intake.shape, *self.hidden)) < 1:
            raise ValueError("a layer has an impossible shape")
        if (self.network == "image-cnn") != (min(self.intake.resized or [0]) >= SMALLEST_SIDE):
            raise ValueError("the size of the images does not suit the network")
        if not (1 <= self.members <= MOST_MEMBERS and 2 <= self.stairs <= MOST_STAIRS):
            raise ValueError("the number of members or stairs is out of range")
        marked = [*self.intake.categories, *self.intake.gaps]
        if not all(0 <= column < self.intake.size for column in marked):
            raise ValueError("a column of categories or gaps is not among the inputs")


@dataclass(frozen=True)
class Outcome:
    """How training went."""

    epochs: int
    """Passes over the samples; under arcing, those of all the members."""
    training_samples: int
    training_accuracy: float
    tuning_samples: int = 0
    tuning_accuracy: float | None = None
    """On the samples that were set aside to decide when to stop."""
