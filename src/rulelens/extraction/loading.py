"""Opening a rule file, with or without its model."""

import os
import warnings
from typing import Any

from rulelens.data.tables.codebook import Codebook
from rulelens.data.texts.encodings import MASK
from rulelens.errors import PreprocessingWarning, RuleFileError
from rulelens.explanation import Explanation
from rulelens.extraction.record import Record, read_record
from rulelens.extraction.scoring import witnesses
from rulelens.features.extractor import FeatureExtractor
from rulelens.modalities.setup import Setup, backend_of, load_model
from rulelens.models.backend import Backend
from rulelens.models.connecting import reconnect
from rulelens.models.feeding import Fed
from rulelens.models.huggingface import own_processor
from rulelens.models.scaling import Scaling
from rulelens.runtime.files import FilePath


def load(
    path: FilePath,
    model: Any = None,
    *,
    tokenizer: Any = None,
    processor: Any = None,
    transformer: Any = None,
    device: str | None = None,
) -> Explanation:
    """Open a rule file. Without the model, the rules still run, on features or on the input.

    A rule file holds no code, so a `tokenizer` or `transformer` that `extract` had is passed again,
    and so is a `processor` that is not from transformers. A model's folder brings its own.
    """
    record = read_record(path)
    route = record.extractor
    codebook = Codebook(route.columns) if route.columns else None
    model = load_model(model) if isinstance(model, str | os.PathLike) else model
    setup = Setup(
        device,
        tokenizer=tokenizer,
        processor=processor,
        transformer=transformer,
        threshold=route.wiring.threshold,
        output=route.wiring.output or None,
        class_names=route.own_labels or record.rules.class_names,
    ).completed_by(model)
    tokenizer = setup.tokenizer
    if route.words and not route.words.fits(tokenizer):
        raise RuleFileError(f"The rules in {path} were made with another tokenizer. Pass that one.")
    processor = getattr(setup.processor, "image_processor", setup.processor)
    if processor is None and route.processing and not route.processing.settings:
        processor = own_processor(model)
    if model is None:
        return Explanation(record, FeatureExtractor(route, None, tokenizer, codebook, None, processor))

    backend, _ = backend_of(model, codebook, setup)
    if route.feed:
        backend = Fed(backend, route.feed)
    elif lacking := _left_out(record, model, backend):
        warnings.warn(
            f"The rules in {path} were made without the model's {lacking}, and describe it as it "
            "answers without. Extract them again.",
            PreprocessingWarning,
            stacklevel=2,
        )
    samples = witnesses(route, record.model.whole_inputs)
    network = reconnect(backend, route.wiring, samples[:2])
    if not record.model.matches(network, samples):
        raise RuleFileError(
            f"The rules in {path} were made for another model, or for other weights. "
            "Load them with that model and any transformer, or extract new ones."
        )
    return Explanation(record, FeatureExtractor(route, network, tokenizer, codebook, transformer, processor))


def _left_out(record: Record, model: Any, backend: Backend) -> str | None:
    """What the model needs and did not get, when an earlier release made the rules."""
    route = record.extractor
    if route.words and MASK in backend.other_inputs:
        return "attention mask"
    unscaled = route.wiring.scaling == Scaling() and record.seen.sizes[1] <= 1
    return "image processor" if unscaled and not route.processing and own_processor(model) else None
