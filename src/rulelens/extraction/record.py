"""The rule file: versioned JSON, with no code and no samples in it."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import pydantic

from rulelens.data.tables.columns import Column
from rulelens.errors import LimitError, RuleFileError, first_line
from rulelens.extraction.seen import TrainingSet
from rulelens.features.extractor import Route
from rulelens.models.fingerprint import Fingerprint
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

    __pydantic_config__ = pydantic.ConfigDict(allow_inf_nan=False, extra="forbid")

    rules: RuleSet
    training: Scores
    held_out: Scores | None
    curve: tuple[Point, ...]
    route: Route
    options: Options
    model: Fingerprint
    versions: dict[str, str]
    seen: TrainingSet
    parent: "Record | None" = None
    """What traced rules came from."""
    matches: tuple[Match, ...] = ()
    """For each of the parent's rules; on held-out samples if there are any."""
    profiled: dict[int, Column] = field(default_factory=dict)
    """The tested columns of a plain matrix of numbers. Those of a table are in `route`."""

    def __post_init__(self) -> None:
        if self.rules.n_features != self.extractor.n_features:
            raise ValueError("the rules and the cut differ in their number of features")
        if not set(self.profiled) <= set(range(self.rules.n_features)):
            raise ValueError("a profiled column does not exist")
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
        if self.parent and (self.parent.extractor.view or len(self.matches) != len(parents)):
            raise ValueError("the parent rules do not fit")


def write_record(record: Record, path: FilePath) -> None:
    content = _adapter().dump_python(record, mode="json", exclude_defaults=True)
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
        record = _adapter().validate_python(content.get("explanation"))
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))[:120] or "its top"
        cause = fault["msg"].removeprefix("Value error, ")
        raise RuleFileError(f"{file} is damaged at {place!r}: {cause}.") from error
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
    return pydantic.TypeAdapter(Record)
