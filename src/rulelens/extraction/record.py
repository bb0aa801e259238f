"""The rule file: versioned JSON, with no code and no samples in it."""

import hashlib
import json
import math
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import pydantic

from rulelens.data.images.geometry import Geometry
from rulelens.data.images.processing import Processing
from rulelens.data.tables.columns import Column, Columns
from rulelens.data.texts.vocabulary import Vocabulary
from rulelens.errors import LimitError, RuleFileError, first_line
from rulelens.extraction.seen import TrainingSet
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.phrases.lists import PhraseList, PhraseLists
from rulelens.features.pixels.normalisation import Normalisation
from rulelens.features.pixels.space import Pixels
from rulelens.features.values import Values
from rulelens.modalities.array import Array
from rulelens.modalities.image.modality import Image
from rulelens.modalities.scale import Scale
from rulelens.modalities.table.modality import Table
from rulelens.modalities.text.modality import Text
from rulelens.models.feeding import Feed
from rulelens.models.fingerprint import Fingerprint
from rulelens.models.network import Wiring
from rulelens.options import Options
from rulelens.rules.matches import Match
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import Point, Scores
from rulelens.runtime.files import FilePath, write_text
from rulelens.runtime.limits import MOST_RULE_FILE_BYTES

FORMAT = "rulelens rules"
VERSION = 2
RECORDED_PACKAGES = ("rulelens", "numpy", "numba", "torch", "onnxruntime", "scikit-learn")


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


def write_record(record: Record, path: FilePath) -> None:
    content = _adapter().dump_python(_stored(record), mode="json", exclude_defaults=True)
    whole = {"format": FORMAT, "version": VERSION, "explanation": content, "seals": _seals(content)}
    # Indenting makes a file easy to read and to compare, but doubles the size of a huge one.
    text = json.dumps(whole, indent=1 if len(record.rules) <= 1000 and not record.parent else None)
    if len(text) > MOST_RULE_FILE_BYTES:
        raise LimitError(f"These rules exceed the {MOST_RULE_FILE_BYTES >> 20} MB of a rule file.")
    write_text(path, text + "\n")


def read_record(path: FilePath) -> Record:
    file = Path(path) / "rules.json" if Path(path).is_dir() else Path(path)
    try:
        if file.stat().st_size > MOST_RULE_FILE_BYTES:
            raise LimitError(f"{file} exceeds the {MOST_RULE_FILE_BYTES >> 20} MB of a rule file.")
        raw = file.read_bytes()
    except OSError as error:
        raise RuleFileError(f"Cannot read {file}: {error.strerror}.") from error
    try:
        content = json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise RuleFileError(f"{file} is damaged, or no rule file: {first_line(error)}") from error
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise RuleFileError(f"{file} is not a rulelens rule file.")
    if content.get("version") not in (1, VERSION):
        raise RuleFileError(
            f"{file} has format version {repr(content.get('version'))[:20]}, and this rulelens "
            f"reads versions 1 to {VERSION}. Upgrade rulelens."
        )
    try:
        record = _restored(_adapter().validate_python(content.get("explanation")))
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))[:120] or "its top"
        cause = fault["msg"].removeprefix("Value error, ")
        raise RuleFileError(f"{file} is damaged at {place!r}: {cause}.") from error
    except ValueError as error:
        raise RuleFileError(f"{file} is damaged: {error}.") from error
    if content["version"] > 1 and content.get("seals") != _seals(content["explanation"]):
        raise RuleFileError(
            f"The rules in {file} were edited after they were scored, so its figures are not "
            "theirs. Undo the edit, or extract the rules again."
        )
    return record


def _seals(content: dict[str, Any]) -> list[str]:
    """A digest of the rules and their counts. Names are free to change."""
    rules = content["rules"]
    categories = [feature.get("categories") for feature in rules.get("features", {}).values()]
    sealed = rules["rules"], [*filter(None, categories)]
    text = json.dumps(json.loads(json.dumps(sealed), parse_int=float), sort_keys=True)
    parents = _seals(content["parent"]) if content.get("parent") else []
    return [hashlib.sha256(text.encode()).hexdigest()[:16], *parents]


def package_versions() -> dict[str, str]:
    return {name: metadata.version(name) for name in RECORDED_PACKAGES}


@cache
def _adapter() -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(_Stored)


@dataclass(frozen=True)
class _Lists:
    lists: tuple[PhraseList, ...]


@dataclass(frozen=True)
class _Flat:
    n_features: int


@dataclass(frozen=True)
class _Pixels:
    canvas: Geometry
    block: int
    normalisation: Normalisation | None = None


@dataclass(frozen=True)
class _Route:
    wiring: Wiring
    canvas: Geometry | None = None
    words: Vocabulary | None = None
    columns: Columns | None = None
    view: _Pixels | _Lists | _Flat | None = None
    own_labels: tuple[str, ...] = ()
    feed: Feed | None = None
    processing: Processing | None = None


@dataclass(frozen=True)
class _Seen:
    bits: str
    sizes: tuple[float, float]
    repeats: float
    total: int
    levels: tuple[tuple[float, float], ...] = ()


@dataclass(frozen=True)
class _Stored:
    __pydantic_config__ = pydantic.ConfigDict(allow_inf_nan=False, extra="forbid")

    rules: RuleSet
    training: Scores
    held_out: Scores | None
    curve: tuple[Point, ...]
    route: _Route
    options: Options
    model: Fingerprint
    versions: dict[str, str]
    seen: _Seen
    parent: "_Stored | None" = None
    matches: tuple[Match, ...] = ()
    profiled: dict[int, Column] = field(default_factory=dict)


def _stored(r: Record) -> _Stored:
    e, space, own = r.extractor, r.extractor.space, vars(r.extractor.modality)
    view: Any = None
    if isinstance(space, Pixels):
        view = _Pixels(space.geometry, space.block, space.normalisation)
    elif space.on_input:
        view = _Lists(space.lists) if isinstance(space, PhraseLists) else _Flat(space.n_features)
    kinds = map(own.get, ("geometry", "words", "columns"))
    route = _Route(e.wiring, *kinds, view, e.own_labels, e.feed, own.get("processing"))
    scale = own.get("scale") or Scale((0, 0))
    seen = _Seen(r.seen.bits, scale.sizes, r.seen.repeats, r.seen.total, scale.levels)
    return _Stored(
        r.rules, r.training, r.held_out, r.curve, route, r.options, r.model, r.versions, seen,
        r.parent and _stored(r.parent), r.matches, own.get("profiled", {}),
    )  # fmt: skip


def _restored(s: _Stored) -> Record:
    route, view, scale = s.route, s.route.view, Scale(s.seen.sizes, s.seen.levels)
    size = math.prod(route.wiring.input_shape)
    sizes = [
        route.canvas.size if route.canvas else size,
        len(route.columns.columns) if route.columns else size,
        view.n_features if isinstance(view, _Flat) else size,
    ]
    if set(sizes) != {size} or (isinstance(view, _Pixels) and view.canvas != route.canvas):
        raise ValueError("the description of the input does not fit its shape")
    if not set(s.profiled) <= set(range(s.rules.n_features)) or len(scale.levels) not in (0, 3):
        raise ValueError("the summary of the samples does not fit")
    modality: Any = Array(scale, s.profiled)
    if route.canvas:
        modality = Image(route.canvas, route.processing, scale)
    elif route.words or route.columns:
        modality = Text(route.words) if route.words else Table.of(route.columns)
    space = modality.units(route.wiring.n_features)
    if isinstance(view, _Pixels):
        space = Pixels(view.canvas, view.block, view.normalisation)
    elif isinstance(view, _Lists):
        space = PhraseLists(view.lists, route.words)
    elif view:
        space = modality.features if route.columns else Values(size)
    extractor = FeatureExtractor(modality, route.wiring, space, route.own_labels, route.feed)
    seen = TrainingSet(s.seen.bits, s.seen.repeats, s.seen.total)
    return Record(
        s.rules, s.training, s.held_out, s.curve, extractor, s.options, s.model, s.versions, seen,
        s.parent and _restored(s.parent), s.matches,
    )  # fmt: skip
