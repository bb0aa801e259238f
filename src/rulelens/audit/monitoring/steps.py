"""The steps of a check. Unlike any other call, it lists what looks broken and goes on."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from rulelens.audit.monitoring import shifts
from rulelens.audit.monitoring.findings import Check, Limits, Score
from rulelens.data.dataset import Dataset
from rulelens.data.labels import as_labels
from rulelens.errors import ModelError, OptionError
from rulelens.extraction.checks import doubts_about
from rulelens.extraction.opening import as_model, open_model
from rulelens.extraction.record import Record
from rulelens.features.activations import Activations
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.shards import shards_of
from rulelens.modalities.setup import Setup
from rulelens.rules.rate import Rate
from rulelens.rules.scores import Observed, rule_stats


def check(
    record: Record, extractor: FeatureExtractor, x: Any, y: Any, model: Any, limits: Limits
) -> Check:
    rules, dataset = record.rules, extractor.modality.dataset(x)
    y = extractor.wiring.truth(dataset.labels_or(y))
    _require_measurable(limits, extractor, model, y)
    activations, faults = _read(record, extractor, dataset)
    own = activations.classes if activations.scores.shape[1] else None
    answers = own if model is None else _new_answers(record, extractor, model, dataset)
    decided = rules.predict(activations.features)
    stats = rule_stats(
        rules, Observed(activations.features, decided if answers is None else answers)
    )

    cells = _cells(activations, columns := record.extractor.modality.known_columns())
    fired = np.array([*(each.support for each in stats), len(activations)])
    histograms = [
        *shifts.column_histograms(columns, activations, cells),
        *shifts.rule_histograms(record, fired),
    ]
    histograms += [] if answers is None else [shifts.answer_histogram(record, answers)]
    unknown = tuple(shifts.unknown_categories(columns, activations, cells))
    found = Check(
        len(activations), None, None, None, None, shifts.shifts(histograms), unknown, (), faults,
        limits,
    )  # fmt: skip
    if answers is None:
        return found

    known, accuracy = record.scores, None
    if y is not None:
        labels = as_labels(y, len(activations), rules.class_names, extractor.own_labels)
        # The rules' training samples are mostly the model's too, and flatter its accuracy.
        before = known.network_accuracy if known.basis == "test" else None
        accuracy = Score(before, Rate.of(answers == labels))
    return replace(
        found,
        model="own" if model is None else "new",
        fidelity=Score(known.fidelity, Rate.of(decided == answers)),
        accuracy=accuracy,
        agreement=None if model is None or own is None else Rate.of(answers == own),
        slips=tuple(shifts.slips(rules, stats)) if rules.start is None else (),
    )


def _require_measurable(limits: Limits, extractor: FeatureExtractor, model: Any, y: Any) -> None:
    if extractor.model is None and not extractor.space.on_input:
        raise ModelError(
            "These rules test features inside their own model, so a check needs it. Pass it to "
            "rulelens.load, or give --model; a new one then goes in model=, or --new-model."
        )
    scored = (limits.min_fidelity, limits.min_accuracy) != (None, None)
    if scored and model is None and extractor.model is None:
        raise OptionError(
            "A limit on fidelity or accuracy needs a model. Give one, as with --model."
        )
    if limits.min_accuracy is not None and y is None:
        raise OptionError("A limit on accuracy needs true labels. Give them, as with --label.")


def _read(
    record: Record, extractor: FeatureExtractor, dataset: Dataset
) -> tuple[Activations, tuple[str, ...]]:
    asked, watched = extractor.model is not None, record.extractor.modality.known_columns()
    extractor, samples = extractor.read(
        dataset, None if asked else {*record.rules.tested, *watched}
    )
    faults = tuple(doubts_about(record, extractor, samples, asked=True))
    try:
        return Activations.of(extractor, samples, asked), faults
    except ModelError:
        # What has shifted is most wanted when the model fails on it, as on a new category.
        if not extractor.space.on_input:
            raise
        # Its own message may quote a value that few rows share, and a check's result is kept.
        fault = "The model fails on these samples. `evaluate` shows its error."
        return Activations.of(extractor, samples, ask_model=False), (*faults, fault)


def _cells(activations: Activations, known: Collection[int]) -> Mapping[int, np.ndarray]:
    extractor = activations.extractor
    if not known:
        return {}
    matrix = activations.features
    if not extractor.space.on_input:
        matrix = np.concatenate([extractor.batch(own) for own in shards_of(activations.samples)])
    return {at: matrix[:, at].astype(float) for at in known}


def _new_answers(
    record: Record, extractor: FeatureExtractor, model: Any, dataset: Dataset
) -> np.ndarray:
    """Its classes, numbered as in the rules. It reads samples as the rules' own model did."""
    model, names = as_model(model), record.rules.class_names
    setup = replace(Setup.of(extractor, extractor.own_labels or names), feed=None, only_asked=True)
    takes = getattr(
        model if setup.transformer is None else setup.transformer, "feature_names_in_", None
    )
    if setup.columns and takes is not None and list(takes) != setup.columns.names:
        setup = replace(setup, columns=None)
    connection = open_model(model, dataset, setup)
    known, own = extractor.own_labels or names, connection.extractor.own_labels
    order = [known.index(name) for name in own if name in known]
    count = len(own) or connection.n_classes
    if len(order) < len(own) or not own:
        if count != len(names) or (own and extractor.own_labels):
            raise ModelError(
                f"The new model has the classes {list(own or range(count))}, but the rules have "
                f"{list(known)}. Extract new rules for it."
            )
        order = list(range(count))
    return np.array(order)[Activations.of(connection.extractor, connection.samples).classes]
