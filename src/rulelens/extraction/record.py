"""Scored rules, with all that a rule file keeps of how they were made."""

from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import metadata

from rulelens.extraction.seen import TrainingSet
from rulelens.features.activations import Activations
from rulelens.features.extractor import FeatureExtractor
from rulelens.models.fingerprint import Fingerprint
from rulelens.options import Options
from rulelens.rules.concept import OwnConcepts
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import Basis, Match, Point, Scores, curve, matches, score, with_held_out
from rulelens.runtime.deadline import Step
from rulelens.runtime.viewable import Viewable

RECORDED_PACKAGES = ("rulelens", "numpy", "numba", "torch", "onnxruntime", "scikit-learn")


@dataclass(frozen=True)
class Size:
    """The fidelity of a page with so many conditions."""

    size: int
    fidelity: float


@dataclass(frozen=True)
class Sizes(Viewable):
    """What about half and double the size gave, beside the chosen one on the same samples.

    The other rules are not kept, so these stay as they are when test samples are scored.
    """

    basis: Basis
    samples: int
    chosen: Size
    others: tuple[Size, ...]
    """The smaller first. They were searched for less long than the chosen one."""


@dataclass(frozen=True)
class Record:
    """All that an explanation knows without its model and its data."""

    rules: RuleSet
    training: Scores
    held_out: Scores | None
    curve: tuple[Point, ...]
    extractor: FeatureExtractor
    """Without its model."""
    options: Options
    model: Fingerprint
    versions: dict[str, str]
    seen: TrainingSet
    parent: "Record | None" = None
    """What traced rules came from."""
    matches: tuple[Match, ...] = ()
    """For each of the parent's rules; on held-out samples if there are any."""
    sizes: Sizes | None = None
    broken_cues: tuple[str, ...] = ()
    own_concepts: OwnConcepts | None = None
    written: bool = False
    """Whether a person wrote or edited the rules. Then nobody knows which samples they saw."""
    cut_short: tuple[Step, ...] = ()
    """The steps that the time limit ended."""

    @property
    def introduction(self) -> str:
        """What a reader must be told first of the features."""
        space = self.extractor.space
        tried = "confirming" not in self.cut_short
        return f"{space.introduction} {space.assurance * tried}".strip()

    def __post_init__(self) -> None:
        if self.rules.n_features != self.extractor.n_features:
            raise ValueError("the rules and the cut differ in their number of features")
        if not self.rules or not self.curve:
            raise ValueError("there are no rules")
        if any(
            len(s.per_class) != len(self.rules.class_names)
            for s in (self.training, self.held_out)
            if s
        ):
            raise ValueError("the scores do not fit the classes")
        parents = range(len(self.parent.rules)) if self.parent else (None,)
        if any(rule.parent not in parents for rule in self.rules):
            raise ValueError("a rule's parent does not exist")
        if self.parent and (
            self.parent.extractor.space.on_input or len(self.matches) != len(parents)
        ):
            raise ValueError("the parent rules do not fit")

    @property
    def scores(self) -> Scores:
        """On held-out samples if there were any."""
        return self.held_out or self.training

    def basis(self, activations: Activations, as_test: bool = False) -> Basis:
        """Whether these rules, or their parents, were made from the samples."""
        marks = activations.checksums
        seen = [own.seen for own in (self, self.parent) if own]
        if as_test and all(known.cannot_tell(marks) for known in seen):
            return "test"
        return min((known.basis(marks) for known in seen), key=("training", "mixed", "test").index)


def scored(record: Record, activations: Activations, basis: Basis) -> Record:
    """With the scores on these samples. Only new ones replace each rule's held-out figures."""
    observed = activations.observed
    rules = with_held_out(record.rules, observed) if basis == "test" else record.rules
    scores = score(rules, observed, basis)
    record = replace(record, rules=rules, held_out=scores, curve=curve(rules, observed, scores))
    if record.parent is None:
        return record
    parent = scored(record.parent, activations.through(record.parent.extractor.space), basis)
    found = matches(parent.rules, activations.hidden, rules, activations.features)
    return replace(record, parent=parent, matches=found)


def package_versions() -> dict[str, str]:
    found = {}
    for name in RECORDED_PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found
