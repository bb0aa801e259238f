"""The rule file. It holds all that a prediction depends on, and no code, weights or samples."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field

from rulelens.errors import RuleFileError
from rulelens.storage.concepts import Concept, OwnConcepts
from rulelens.storage.documents import Format, Schema
from rulelens.storage.grids import Part
from rulelens.storage.inputs import Extractor
from rulelens.storage.migrations import tagged


class Condition(Schema):
    feature: int
    op: Literal["<", ">=", "in", "not in", "missing", "present"]
    threshold: float = 0.0
    categories: tuple[int, ...] = ()
    or_missing: bool = False
    phrases: tuple[tuple[str, int], ...] = ()
    words: str = ""


class Counts(Schema):
    samples: int = 0
    support: int = 0
    agreed: int = 0
    correct: int | None = None


class Rule(Schema):
    label: int
    conditions: tuple[Condition, ...]
    training: Counts = Counts()
    held_out: Counts | None = None
    parent: int | None = None
    local: bool = False
    points: int | None = None


class Region(Schema):
    top: int
    left: int
    bottom: int
    right: int


class Pattern(Schema):
    channel: int | None
    place: str
    field: Region
    middle: float


class Filter(Schema):
    width: int
    exact: bool
    middle: float | None = None
    listed: int | None = None


class Clock(Schema):
    kind: Literal["date", "duration"]
    zone: str = ""


class Feature(Schema):
    name: str
    categories: tuple[str, ...] = ()
    typical: float = 0.0
    flag: bool = False
    alias: str | None = None
    pattern: Pattern | None = None
    filter: Filter | None = None
    clock: Clock | None = None
    distribution: tuple[tuple[float | None, float], ...] = ()
    noun: str = ""
    concept: Concept | None = None
    part: Part | None = None
    phrase: str = ""
    first: bool = False
    reach: int = Field(0, ge=0)
    column: str = ""
    examples: tuple[str, ...] = ()
    contexts: tuple[str, ...] = ()


class Vote(Schema):
    kind: Literal["vote"]
    near_miss: int
    most_failures: int
    scale: int


class Otherwise(Schema):
    kind: Literal["otherwise"]
    label: int


class Points(Schema):
    kind: Literal["points"]
    start: tuple[int, ...]


class Rules(Schema):
    rules: tuple[Rule, ...]
    class_names: tuple[str, ...]
    n_features: int
    features: dict[int, Feature] = Field(default_factory=dict)
    model: Vote | Otherwise | Points = Field(discriminator="kind")


class ClassScores(Schema):
    name: str
    rules: int
    samples: int
    fidelity: float | None
    coverage: float | None
    explained: float | None


class Scores(Schema):
    basis: Literal["test", "held back", "training", "mixed"]
    samples: int
    fidelity: float
    coverage: float | None
    explained: float | None
    conflicts: float | None
    paper_fidelity: float | None
    per_class: tuple[ClassScores, ...]
    accuracy: float | None = None
    network_accuracy: float | None = None
    paper_accuracy: float | None = None
    paper_accuracy_agreed: float | None = None
    error: float | None = None
    least_error: float | None = None
    baseline_error: float | None = None


class Point(Schema):
    rules: int
    fidelity: float
    coverage: float | None


class Options(Schema):
    method: Literal["compact", "points", "dimlp"] = "compact"
    max_rules: int | None = None
    max_conditions: int | None = None
    stairs: int | None = None
    thorough: bool = False
    seed: int = 0
    max_seconds: float | None = None
    size: int | None = None


class Fingerprint(Schema):
    sha256: str
    witness: tuple[float, ...]
    whole_inputs: bool


class TrainingSet(Schema):
    bits: str
    repeats: float
    total: int


class Match(Schema):
    rules: int
    covered: int
    fired: int
    both: int


class Size(Schema):
    size: int
    fidelity: float


class Sizes(Schema):
    basis: Literal["held back", "training"]
    samples: int
    chosen: Size
    others: tuple[Size, ...]


class Explanation(Schema):
    rules: Rules
    training: Scores
    held_out: Scores | None
    curve: tuple[Point, ...]
    extractor: Extractor
    options: Options
    model: Fingerprint
    versions: dict[str, str]
    seen: TrainingSet
    parent: "Explanation | None" = None
    matches: tuple[Match, ...] = ()
    sizes: Sizes | None = None
    broken_cues: tuple[str, ...] = ()
    own_concepts: OwnConcepts | None = None
    written: bool = False
    cut_short: tuple[
        Literal["features", "confirming", "synthetic samples", "search", "wording"], ...
    ] = ()


class RuleFile(Schema):
    explanation: Explanation
    seal: str


def seal(explanation: Mapping[str, Any]) -> str:
    """A digest of the rules, their counts and what they test. Names are free to change."""
    rules, parent = Rules.model_validate(explanation["rules"]), explanation.get("parent")
    categories = [own.categories for _, own in sorted(rules.features.items()) if own.categories]
    categories += [(f.phrase, f.column) for _, f in sorted(rules.features.items()) if f.phrase]
    sealed = rules.model_dump(include={"rules", "model"}, exclude_defaults=True)
    space = Extractor.model_validate(explanation["extractor"]).space
    sealed["space"] = space.model_dump(exclude_defaults=True)
    text = json.dumps([sealed, categories, parent and seal(parent)], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _to_version_2(content: dict[str, Any]) -> dict[str, Any]:
    explanation = tagged(content["explanation"])
    return {"explanation": explanation, "seal": seal(explanation)}


RULE_FILE = Format(
    "rulelens rules", RuleFile, [_to_version_2], RuleFileError, "is not a rulelens rule file."
)
