"""What was measured of a concept, for its reader."""

from dataclasses import dataclass
from typing import Literal

# Below this area under the ROC curve, a concept is hardly told from its absence.
WELL_LEARNED = 0.8
Edit = Literal["put in", "taken out"]


@dataclass(frozen=True)
class Learned:
    """How well one of the user's own concepts was found in the network.

    Attributes:
        name: What the user called it.
        auc: How often a sample that has it gets a higher value than one that lacks it, in
            cross-validation. 0.5 is chance.
        positives: The samples that have it, and were learned from.
        negatives: Those that lack it. Beside example samples, these are ordinary samples.
    """

    name: str
    auc: float
    positives: int
    negatives: int

    def __str__(self) -> str:
        verdict = "learned" if self.auc >= WELL_LEARNED else "poorly learned, so doubt its name"
        return (
            f"{self.name}: {verdict} (AUC {self.auc:.2f} on {self.positives:,} samples with it "
            f"and {self.negatives:,} others)"
        )


@dataclass(frozen=True)
class Effect:
    """What the model answered when a concept was put into samples, or taken out of them.

    Attributes:
        edit: What was done.
        tried: The samples that were edited.
        turned: For each class, how many of them the edit turned to it.
    """

    edit: Edit
    tried: int
    turned: tuple[int, ...]


@dataclass(frozen=True)
class Concept:
    """What was found out about a concept that a rule tests.

    Attributes:
        effects: What putting it in and taking it out did to the model's answers.
        suggested: A name that a vision-language model chose for it. Nobody has checked it.
        suggested_by: That model.
    """

    effects: tuple[Effect, ...] = ()
    suggested: str = ""
    suggested_by: str = ""
