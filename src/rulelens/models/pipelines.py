"""Pipelines from transformers: the network inside, or else the pipeline as a plain predictor."""

from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulelens.errors import ModelError
from rulelens.runtime.foreign import is_a

# With just these settings, a pipeline gives its network what the tokenizer makes of a text.
PLAIN_SETTINGS = {"truncation", "max_length", "padding"}


def unwrapped(model: Any) -> Any:
    """A pipeline as a model that knows its tokenizer or processor. Anything else, as it is."""
    if not is_a(model, "transformers.pipelines.base", "Pipeline"):
        return model
    import transformers as library

    settings = model._preprocess_params
    if type(model) is library.TextClassificationPipeline and settings.keys() <= PLAIN_SETTINGS:
        tokenizer = copy(model.tokenizer)
        if settings.get("max_length") and _truncates(settings):
            tokenizer.model_max_length = settings["max_length"]
        return _knowing(model.model, tokenizer=tokenizer)
    if type(model) is library.ImageClassificationPipeline:
        return _knowing(model.model, processor=model.image_processor)
    if isinstance(model, library.TextClassificationPipeline):
        names = model.model.config.id2label
        return TextPipeline(model, tuple(names[at] for at in sorted(names)))
    if isinstance(model, library.ZeroShotClassificationPipeline):
        if len(labels := settings.get("candidate_labels", ())) < 2:
            raise ModelError(
                "A zero-shot pipeline has no classes of its own. Make it with two or more, as in "
                "pipeline('zero-shot-classification', name, candidate_labels=['sport', 'money'])."
            )
        return ZeroShotPipeline(model, tuple(labels))
    raise ModelError(
        f"A {type(model).__name__} does not give each sample a class. Pass a pipeline for text, "
        "zero-shot or image classification, or a function that turns its results into labels."
    )


def _truncates(settings: dict[str, Any]) -> bool:
    """A tokenizer that is given a `max_length`, and told nothing else, cuts texts to it."""
    unsaid = settings.get("truncation") is None and not settings.get("padding")
    return unsaid or settings.get("truncation") not in (None, False, "do_not_truncate")


def _knowing(network: Any, **defaults: Any) -> Any:
    """The same layers and weights in a new object, so that the user's gains no attribute."""
    network = copy(network)
    network.rulelens_defaults = defaults
    return network


@dataclass(frozen=True)
class TextPipeline:
    """One with steps of its own, which only calling it can reproduce."""

    pipeline: Any
    classes_: tuple[str, ...]

    def predict_proba(self, texts: Any) -> np.ndarray:
        found = self._scores(list(map(str, texts)))
        return np.array([[scores[name] for name in self.classes_] for scores in found])

    def _scores(self, texts: list[str]) -> list[dict[str, float]]:
        answers = self.pipeline(texts, top_k=None)
        return [{one["label"]: one["score"] for one in answer} for answer in answers]


class ZeroShotPipeline(TextPipeline):
    def _scores(self, texts: list[str]) -> list[dict[str, float]]:
        # It refuses an empty text, which an edit may leave.
        answers = self.pipeline([text or " " for text in texts])
        return [dict(zip(one["labels"], one["scores"], strict=True)) for one in answers]
