"""What was measured of a concept, for its reader."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from rulelens.runtime.viewable import Viewable

# Below this area under the ROC curve, a concept is hardly told from its absence.
WELL_LEARNED = 0.8
# The standard errors by which a one-sided sign test passes at 5%.
SURE = 1.64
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
class OwnConcepts(Viewable):
    """The user's own concepts, whether or not a rule tests them, and how far they get alone.

    Attributes:
        learned: How well each was found in the network.
        fidelity: That of rules which may test nothing else, found with the same options.
        size: The conditions of those rules.
        samples: So many were scored.
        basis: Which samples those are.
    """

    learned: tuple[Learned, ...]
    fidelity: float
    size: int
    samples: int
    basis: Literal["held back", "training"]

    def __str__(self) -> str:
        those = f"{self.samples:,} {self.basis.replace(' ', '-')} samples"
        alone = f"Alone, they give the model's answer for {self.fidelity:.1%} of {those}."
        return "\n".join(["Your own concepts:", *(f"  {own}" for own in self.learned), alone])


@dataclass(frozen=True)
class Effect:
    """What the model answered when a concept was put into samples, or taken out of them.

    Attributes:
        edit: What was done.
        tried: The samples that were edited.
        turned: For each class, how many of them the edit turned to it.
        leaned: For each class, how many it moved towards that class, less those that it moved
            away. An answer need not turn for that. Empty where only answers were counted.
    """

    edit: Edit
    tried: int
    turned: tuple[int, ...]
    leaned: tuple[int, ...] = ()

    def words(self, class_names: Sequence[str], noun: str) -> str:
        """
        >>> Effect("put in", 20, (0, 7)).words(["benign", "malignant"], "image")
        'Put into 20 images, it turned 7 to malignant.'
        """
        ranked = sorted((-count, label) for label, count in enumerate(self.turned) if count)
        parts = [f"{-count:,} to {class_names[label]}" for count, label in ranked[:2]]
        parts += [f"{-sum(count for count, _ in ranked[2:]):,} to others"] * bool(ranked[2:])
        done = "Put into" if self.edit == "put in" else "Taken out of"
        those = f"{self.tried:,} {noun}{'s' * (self.tried != 1)}"
        return f"{done} {those}, it turned {' and '.join(parts) or 'no answer'}."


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

    def opposes(self, label: int, raises: bool) -> bool:
        """Whether either edit clearly denies that more of it `raises`, or else lowers, a class.

        A line can have that sign, where it makes up for other lines that go with it.

        >>> put, taken = Effect("put in", 20, (0, 5), (-9, 9)), Effect("taken out", 9, (), (5, -5))
        >>> Concept((put, taken)).opposes(1, True), Concept((put, taken)).opposes(1, False)
        (False, True)
        """
        return any(
            own.leaned[label] * (-1 if raises == (own.edit == "put in") else 1)
            > SURE * own.tried**0.5
            for own in self.effects
            if own.leaned
        )
