"""Options that several commands share, declared once as the fields of a dataclass."""

import inspect
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, is_dataclass, replace
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any

import rulelens
from rulelens.cli import arguments as shared
from rulelens.cli.output import cleanup
from rulelens.errors import PreprocessingWarning

if TYPE_CHECKING:
    from rulelens.data.dataset import Dataset
    from rulelens.explanation import Explanation


def expanded(command: Callable[..., None]) -> Callable[..., None]:
    """The command as typer must see it: with each group replaced by its fields."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)
    }
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field: values.pop(field) for field in fields[name]})
        with ExitStack() as held:
            cleanup.set(held)
            command(**values)

    flat = [p for name in own for p in (fields[name].values() if name in groups else [own[name]])]
    run.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


@dataclass(frozen=True, kw_only=True)
class Source:
    """What any command with a model and data may need to be told."""

    weights: shared.Weights = None
    trust: shared.Trust = False
    device: shared.Device = None
    tokenizer: shared.Tokenizer = None
    processor: shared.Processor = None
    transformer: shared.Transformer = None
    cache: shared.Cache = None
    label: shared.Label = None
    text_column: shared.TextColumn = None
    anyway: shared.Anyway = False

    def __post_init__(self) -> None:
        if self.anyway:
            warnings.simplefilter("default", PreprocessingWarning)

    @cached_property
    def helpers(self) -> dict[str, Any]:
        """The keywords that `extract` and `load` have in common."""
        from rulelens.models.huggingface import read_processor, read_tokenizer

        return {
            "tokenizer": self.tokenizer and read_tokenizer(self.tokenizer, self.trust),
            "transformer": self.transformer
            and rulelens.load_model(self.transformer, trust=self.trust),
            "device": self.device,
            "cache": self.cache,
        } | ({"processor": read_processor(self.processor, self.trust)} if self.processor else {})


@dataclass(frozen=True, kw_only=True)
class Fresh(Source):
    """A model that has no rules yet, so nothing is known of how samples reach it."""

    model: shared.ModelFile
    output: shared.Output = None
    drop: shared.Drop = None
    scale: shared.Scale = None
    mean: shared.Mean = "0"
    std: shared.Std = "1"
    image_size: shared.ImageSize = None
    axes: shared.Axes = None
    channel_names: shared.ChannelNames = None
    sampling_rate: shared.SamplingRate = None
    vocabulary: shared.Vocabulary = None
    text_length: shared.TextLength = None
    pad_left: shared.PadLeft = False

    @cached_property
    def loaded_model(self) -> Any:
        return rulelens.load_model(self.model, trust=self.trust, weights=self.weights)

    @cached_property
    def setup(self) -> dict[str, Any]:
        from rulelens.data.reading import read_vocabulary

        mean, std = shared.numbers("--mean", self.mean), shared.numbers("--std", self.std)
        return self.helpers | {
            "scaling": rulelens.Scaling(self.scale, mean, std),
            "image_shape": shared.image_shape(self.image_size),
            "axes": self.axes,
            "channel_names": shared.names(self.channel_names),
            "sampling_rate": self.sampling_rate,
            "vocabulary": self.vocabulary and read_vocabulary(self.vocabulary),
            "text_length": self.text_length,
            "pad_left": self.pad_left or None,
            "output": self.output,
        }

    def read(self, data: str, label: str | None, **changes: Any) -> "Dataset":
        from rulelens.data.reading import read_dataset
        from rulelens.modalities.setup import Setup

        wanted = Setup(**self.setup).completed_by(self.loaded_model).wanted_by(self.loaded_model)
        changes |= {"label": label, "text_column": self.text_column, "drop": tuple(self.drop or ())}
        return read_dataset(data, replace(wanted, **changes))


@dataclass(frozen=True, kw_only=True)
class Saved(Source):
    """A rule file, and perhaps its model."""

    rules: shared.RuleFile
    model: shared.Model = None

    @cached_property
    def loaded_model(self) -> Any:
        return self.model and rulelens.load_model(
            self.model, trust=self.trust, weights=self.weights
        )

    @cached_property
    def explanation(self) -> "Explanation":
        return rulelens.load(self.rules, self.loaded_model, **self.helpers)

    def read(self, data: str, training: bool = False) -> "Dataset":
        from rulelens.data.reading import read_dataset

        wanted = replace(
            self.explanation.extractor.wanted(self.label), text_column=self.text_column
        )
        return read_dataset(data, replace(wanted, part="train") if training else wanted)
