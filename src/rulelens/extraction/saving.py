"""Between a record in memory and its rule file."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from rulelens.errors import LimitError, RuleFileError
from rulelens.extraction.record import Record
from rulelens.features.concepts.images.space import ImageConcepts
from rulelens.features.concepts.texts.space import TextConcepts
from rulelens.features.descriptors.space import ImageDescriptors
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.measures.space import Measures, PlacedUnits, Readings
from rulelens.features.patterns.space import PatternUnits
from rulelens.features.phrases.lists import PhraseLists
from rulelens.features.phrases.space import PhraseUnits
from rulelens.features.pixels.space import Pixels
from rulelens.features.space import Units
from rulelens.features.values import Values
from rulelens.features.words.space import Words
from rulelens.modalities.array import Array
from rulelens.modalities.image.modality import Image
from rulelens.modalities.series.modality import Series
from rulelens.modalities.several.modality import Several
from rulelens.modalities.several.packing import Input
from rulelens.modalities.several.space import Joined
from rulelens.modalities.strings.modality import Strings
from rulelens.modalities.table.modality import ColumnValues, Table
from rulelens.modalities.text.modality import Text
from rulelens.modalities.volume.modality import Volume
from rulelens.models.bands import Bands
from rulelens.models.multi_label import OneLabel
from rulelens.models.network import Wiring
from rulelens.rules.model import Otherwise, Points, Vote
from rulelens.rules.ruleset import RuleSet
from rulelens.runtime.files import FilePath, write_text
from rulelens.runtime.limits import MOST_RULE_FILE_BYTES
from rulelens.storage.documents import built, plain
from rulelens.storage.rule_file import RULE_FILE, seal

KINDS: dict[str, type] = {
    **{"array": Array, "image": Image, "text": Text, "table": Table},
    **{"series": Series, "volume": Volume},
    **{"placed": PlacedUnits, "readings": Readings, "measures": Measures},
    **{"units": Units, "patterns": PatternUnits, "phrases": PhraseUnits},
    **{"values": Values, "columns": ColumnValues, "pixels": Pixels, "phrase lists": PhraseLists},
    **{"descriptors": ImageDescriptors, "image concepts": ImageConcepts},
    **{"text concepts": TextConcepts},
    **{"label": OneLabel, "bands": Bands, "several": Several, "joined": Joined},
    **{"strings": Strings, "words": Words},
    **{"vote": Vote, "otherwise": Otherwise, "points": Points},
}
"""The class in memory for each tag of the schema."""


def write_record(record: Record, path: FilePath) -> None:
    content = plain(record, {kind: tag for tag, kind in KINDS.items()})
    # Indenting makes a file easy to read and to compare, but doubles the size of a huge one.
    indent = 1 if len(record.rules) <= 1000 and not record.parent else None
    text = RULE_FILE.text({"explanation": content, "seal": seal(content)}, indent)
    if len(text) > MOST_RULE_FILE_BYTES:
        raise LimitError(f"These rules exceed the {MOST_RULE_FILE_BYTES >> 20} MB of a rule file.")
    write_text(path, text)


def read_record(path: FilePath) -> Record:
    file = Path(path) / "rules.json" if Path(path).is_dir() else Path(path)
    if file.is_file() and file.stat().st_size > MOST_RULE_FILE_BYTES:
        raise LimitError(f"{file} exceeds the {MOST_RULE_FILE_BYTES >> 20} MB of a rule file.")
    content = RULE_FILE.read(file)
    with RULE_FILE.checking(file):
        record = _record(content["explanation"])
    if content["seal"] != seal(content["explanation"]):
        raise RuleFileError(
            f"The rules in {file} were edited after they were scored, so its figures are not "
            "theirs. Undo the edit, or extract the rules again."
        )
    return record


def _record(content: Mapping[str, Any]) -> Record:
    rules, extractor = content["rules"], content["extractor"]
    modality = _modality(extractor["modality"])
    space = _space(extractor["space"], modality)
    target = extractor["wiring"]["target"]
    wiring = built(Wiring, extractor["wiring"], target=target and _tagged(target))
    return built(
        Record,
        content,
        rules=built(RuleSet, rules, model=_tagged(rules["model"])),
        extractor=built(FeatureExtractor, extractor, modality=modality, wiring=wiring, space=space),
        parent=content["parent"] and _record(content["parent"]),
    )


def _modality(content: Mapping[str, Any]) -> Any:
    if "inputs" not in content:
        return _tagged(content)
    inputs = (built(Input, own, modality=_tagged(own["modality"])) for own in content["inputs"])
    return _tagged(content, inputs=tuple(inputs))


def _space(content: Mapping[str, Any], modality: Any) -> Any:
    # What a kind of feature shares with its kind of data is stored once.
    shared = (own.name for own in fields(KINDS[content["kind"]]) if not own.compare)
    given = {name: getattr(modality, name) for name in shared}
    if "spaces" in content:
        parts = zip(content["spaces"], modality.inputs, strict=True)
        given["spaces"] = tuple(_space(space, own.modality) for space, own in parts)
    return _tagged(content, **given)


def _tagged(content: Mapping[str, Any], **given: Any) -> Any:
    return built(KINDS[content["kind"]], content, **given)
