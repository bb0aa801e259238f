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
    """

    edit: Edit
    tried: int
    turned: tuple[int, ...]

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
        """Whether the edits clearly contradict that more of it `raises`, or else lowers, a class.

        A line can have that sign, where it makes up for other lines that go with it.

        >>> ruler = Concept((Effect("put in", 20, (0, 5)), Effect("taken out", 20, (3, 1))))
        >>> ruler.opposes(1, raises=True), ruler.opposes(1, raises=False)
        (False, True)
        """
        more = less = 0
        for own in self.effects:
            # Of more than two classes, it is not known which one an answer has left.
            to, away = own.turned[label], own.turned[1 - label] if len(own.turned) == 2 else 0
            more += to if own.edit == "put in" else away
            less += away if own.edit == "put in" else to
        return (less - more if raises else more - less) > SURE * (more + less) ** 0.5
