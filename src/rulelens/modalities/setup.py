"""What a user says of how samples reach a model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from rulelens.data.images.processing import Processing
from rulelens.data.reading import Wanted
from rulelens.data.tables.columns import Columns, spellings
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.measures.axes import Axes
from rulelens.models import huggingface, loading
from rulelens.models.bands import Bands
from rulelens.models.estimators import text_categories
from rulelens.models.feeding import Feed
from rulelens.models.multi_label import OneLabel
from rulelens.models.scaling import Scaling
from rulelens.models.strings import takes_strings
from rulelens.models.targets import Choice
from rulelens.runtime.files import FilePath


@dataclass(frozen=True)
class Setup:
    """How samples reach a model, and how its answers are read. `extract` documents each field."""

    device: str | None = None
    scaling: Scaling | None = None
    image_shape: Sequence[int] | None = None
    vocabulary: Any = None
    tokenizer: Any = None
    text_length: int | None = None
    transformer: Any = None
    threshold: float | None = None
    class_names: Sequence[Any] | None = None
    feature_names: Sequence[str] | None = None
    pad_left: bool | None = None
    output: Choice | None = None
    columns: Columns | None = None
    """For a model that takes a table as this schema encodes it."""
    processor: Any = None
    axes: str | Sequence[str] | Axes | None = None
    channel_names: Sequence[str] | None = None
    sampling_rate: float | None = None
    max_calls: int | None = None
    cache: FilePath | None = None
    trained_length: int | None = None
    """What texts were padded to in training. Longer ones are not cut to it."""
    feed: Feed | None = None
    processing: Processing | None = None
    target: OneLabel | Bands | None = None
    """These three are known already where some rules were made."""
    bands: int | Sequence[float] | None = None
    label_names: Sequence[str] = ()
    """The header of labels that come as a table."""
    only_asked: bool = False
    """Whether the model just answers these samples, and no rules are sought for it."""

    @staticmethod
    def of(extractor: FeatureExtractor, class_names: Sequence[str]) -> "Setup":
        """The setup that reads samples as this extractor does."""
        wiring = extractor.wiring
        setup = Setup(
            scaling=wiring.scaling,
            threshold=wiring.threshold,
            class_names=class_names,
            output=wiring.choice,
            target=wiring.target,
            feed=extractor.feed,
        )
        return replace(setup, **extractor.modality.settings(wiring))

    @property
    def wanted(self) -> Wanted:
        """What to take from a data file."""
        texts = self.vocabulary is not None or self.tokenizer is not None
        if isinstance(self.columns, dict):  # Those of each of several inputs.
            return Wanted(inputs={name: Wanted(columns=own) for name, own in self.columns.items()})
        return Wanted(texts=texts, columns=self.columns)

    def wanted_by(self, model: Any) -> Wanted:
        """The same, with what a fitted encoder knows: that 01234 is a code and no number, say."""
        reader = model if self.transformer is None else self.transformer
        # Only a function is written for 00710. A fitted model that takes it as text says so.
        fitted = loading.is_network(reader) or hasattr(reader, "fit") or hasattr(reader, "predict")
        categories = spellings(self.wanted.columns) or text_categories(reader)
        texts = self.wanted.texts or takes_strings(reader)
        return replace(self.wanted, texts=texts, categories=categories, codes=not fitted)

    def completed_by(self, model: Any) -> "Setup":
        """With what the model knows of itself, as one that rulelens has trained does."""
        known = dict(getattr(model, "rulelens_defaults", {}))
        known["trained_length"] = known.pop("text_length", None)
        # Whether the model's own processor is wanted depends on the samples.
        known.pop("processor", None)
        names = getattr(getattr(model, "config", None), "id2label", None)
        # transformers calls them LABEL_0 and so on, unless it was told better.
        if names and 1 < len(set(names.values())) == len(names) and "LABEL_0" not in names.values():
            known["class_names"] = names
        unset = (field.name for field in fields(self) if getattr(self, field.name) is None)
        found = {name: known[name] for name in unset if name in known}
        if self.tokenizer is None and self.vocabulary is None and "tokenizer" not in found:
            found["tokenizer"] = huggingface.own_tokenizer(model)
        if isinstance(self.tokenizer, str | os.PathLike):
            found["tokenizer"] = huggingface.read_tokenizer(Path(self.tokenizer))
        if isinstance(self.processor, str | os.PathLike):
            found["processor"] = huggingface.read_processor(Path(self.processor))
        return replace(self, **found)
