"""Giving saved rules their model back."""

import warnings
from dataclasses import replace
from typing import Any

from rulelens.data.texts.encodings import MASK
from rulelens.errors import OtherModelError, PreprocessingWarning
from rulelens.extraction.opening import as_model
from rulelens.extraction.record import Record
from rulelens.features.extractor import FeatureExtractor
from rulelens.modalities.connecting import backend_of
from rulelens.modalities.setup import Setup
from rulelens.models.connecting import reconnect
from rulelens.models.feeding import Fed


def reattached(record: Record, model: Any, setup: Setup, subject: str) -> FeatureExtractor:
    """The record's extractor with what a rule file cannot hold. Any other model is refused."""
    extractor, known = record.extractor, record.model
    model = as_model(model)
    setup = replace(
        setup,
        threshold=extractor.wiring.threshold,
        output=extractor.wiring.choice,
        target=extractor.wiring.target,
        class_names=extractor.own_labels or record.rules.class_names,
    ).completed_by(model)
    extractor = replace(extractor, modality=extractor.modality.equipped(model, setup))
    if model is None:
        return extractor
    backend = extractor.modality.adapted(backend_of(model, setup), setup)
    if extractor.feed:
        backend = Fed(backend, extractor.feed)
    elif known.whole_inputs and MASK in backend.other_inputs:
        warnings.warn(
            f"{subject} were made without the model's attention mask, and describe it as it "
            "answers without. Extract them again.",
            PreprocessingWarning,
            stacklevel=3,
        )
    samples = extractor.witnesses(known.whole_inputs)
    network = reconnect(backend, extractor.wiring, samples[:2])
    if not known.matches(network, samples):
        raise OtherModelError(
            f"{subject} were made for another model, or for other weights. "
            "Load them with that model and any transformer, or extract new ones."
        )
    return replace(extractor, model=network)
