"""From a model and its samples to an explanation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulelens.errors import LimitError, OptionError
from rulelens.explanation import Explanation
from rulelens.extraction import checks as sanity
from rulelens.extraction.opening import Connection, open_model
from rulelens.extraction.split import take_in
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.pixels.choosing import as_the_model_sees
from rulelens.modalities.setup import Setup
from rulelens.models.scaling import Scaling
from rulelens.options import Method, Options
from rulelens.runtime.deadline import NEVER, Deadline
from rulelens.runtime.limits import MOST_FEATURES, require_memory
from rulelens.runtime.progress import showing_progress
from rulelens.runtime.workers import Workers
from rulelens.search.methods import find_rules
from rulelens.search.streamed import kept_rows

# A feature's value is held itself and in two copies for the search. Its code is held twice.
BYTES_FOR_A_FLOAT, BYTES_FOR_A_CODE = 12, 2


def extract(
    model: Any,
    inputs: Any,
    *,
    labels: Any = None,
    cut: str | None = None,
    output: str | int | None = None,
    method: Method = "compact",
    max_rules: int | None = None,
    max_conditions: int | None = None,
    stairs: int | None = None,
    thorough: bool = False,
    max_seconds: float | None = None,
    class_names: Sequence[str] | None = None,
    feature_names: Sequence[str] | None = None,
    vocabulary: Any = None,
    tokenizer: Any = None,
    text_length: int | None = None,
    pad_left: bool | None = None,
    scaling: Scaling | None = None,
    image_shape: Sequence[int] | None = None,
    processor: Any = None,
    transformer: Any = None,
    threshold: float | None = None,
    anyway: bool = False,
    seed: int = 0,
    device: str | None = None,
    n_jobs: int | None = None,
    client: Any = None,
    progress: bool | None = None,
) -> Explanation:
    """Rules that describe what `model` does on samples like `inputs`. The model is not changed.

    Args:
        model: A PyTorch, ONNX or Keras network, its path, or anything else that predicts.
        inputs: Usually the training set: an array, a DataFrame, a list of texts, or a path.
        labels: True labels. They add accuracy figures and never steer the search.
        cut: The head's first layer, or "input". By default, where the convolutions end.
        output: Which of several outputs to explain, by name or index.
        method: "compact" for few, wide rules; "dimlp" for rules exact on the training set.
        max_rules: A hard limit. By default, rules are added while they pay on held-back samples.
        max_conditions: A hard limit on each rule; 10 by default.
        stairs: The number of candidate thresholds on each feature, for "dimlp".
        thorough: Search for minutes instead of seconds, on many more made-up samples.
        max_seconds: Return the best rules so far after about so long.
        class_names: In the order of the model's outputs.
        feature_names: One for each feature at the cut.
        vocabulary: For text: the tokens in the order of their ids, or a map from token to id.
        tokenizer: Turns a raw text into ids or tokens. By default, texts are split into words.
        text_length: Raw texts are padded or cut to so many tokens; by default, the longest's.
        pad_left: Pad raw texts in front. By default, as the given ids or the tokenizer do.
        scaling: Arithmetic between `inputs` and the model. Rules keep the units of `inputs`.
        image_shape: For image files: (height, width) or (channels, height, width).
        processor: For images: the model's image processor, or its folder, if it brings none.
        transformer: For a table: what encodes it for the model. Rules speak of the table itself.
        threshold: The probability from which a model of two classes chooses the second.
        anyway: Go on, with a warning, where the samples or their labels look broken.
        device: Where the model runs. By default, on a GPU if there is one.
        n_jobs: Threads for the search; all cores by default. The rules do not depend on it.
        client: A Dask client. Its workers run the network and the search.
        progress: Show bars on standard error. By default, only on a terminal.
    """
    options = Options(method, max_rules, max_conditions, stairs, thorough, seed, max_seconds)
    workers, deadline = Workers(n_jobs, client), Deadline.after(options.max_seconds)
    setup = Setup(
        device, scaling, image_shape, vocabulary, tokenizer, text_length, transformer, threshold,
        class_names, feature_names, pad_left, output, processor=processor,
    )  # fmt: skip
    with showing_progress(progress):
        connection = open_model(model, inputs, setup)
        return explanation_of(
            connection, labels, cut, feature_names, options, workers, deadline, anyway
        )


def explanation_of(
    connection: Connection, labels: Any, cut: str | None, feature_names: Sequence[str] | None,
    options: Options, workers: Workers, deadline: Deadline = NEVER, anyway: bool = False,
) -> Explanation:  # fmt: skip
    extractor, samples = connection.cut_at(cut), connection.samples
    if feature_names is None:  # Names are for the input's own values.
        extractor = as_the_model_sees(extractor, samples)
    kept = _rows_as_floats(connection, extractor, options)
    feature_names = _checked_names(feature_names, extractor.n_features)
    connection.check_classes(labels)
    intake = take_in(extractor, samples, kept, options, workers)

    # A loader's labels are known only now that all its samples are read.
    class_names, own, truth = connection.classes(labels)
    if not extractor.own_labels:
        classes = class_names, own, truth
        class_names, own, truth = sanity.fitted_classes(classes, intake.classes, connection.class_names)
    extractor = replace(extractor, route=replace(extractor, own_labels=own))
    split = intake.split.labelled(extractor, truth, connection.given.names, intake.rows)
    whole, problem = split.whole, intake.problem
    sanity.require_several_classes(intake.classes, class_names)
    sanity.check_answers(whole, class_names, anyway)
    if extractor.columns and extractor.view:
        sanity.check_columns(extractor.columns, problem.usable, whole.observed, class_names)

    rules = find_rules(problem, options, workers, deadline, intake.streamed)
    census, usable = intake.census(truth), problem.usable
    record = split.record(rules, class_names, feature_names, options, census=census, usable=usable)
    return Explanation(record, extractor, whole.bounded())


def _rows_as_floats(connection: Connection, extractor: FeatureExtractor, options: Options) -> np.ndarray | None:
    """The samples whose features are kept, if not all. It refuses what would not fit."""
    count, n_features = len(connection.samples), extractor.n_features
    if n_features > MOST_FEATURES:
        raise LimitError(
            f"The cut has {n_features:,} features, and the limit is {MOST_FEATURES:,}. "
            "Choose a later cut; `rulelens layers` lists them."
        )
    # A table's gaps and categories have no levels.
    kept = None if extractor.columns else kept_rows(count, n_features + connection.n_classes, options)
    floats = count if kept is None else len(kept)
    size = (BYTES_FOR_A_FLOAT * floats + BYTES_FOR_A_CODE * count) * n_features
    require_memory(size, f"A search over {count:,} samples of {n_features:,} features")
    return kept


def _checked_names(names: Sequence[str] | None, n_features: int) -> list[str]:
    if names is None:
        return []
    if isinstance(names, str) or len(names) != n_features:
        raise OptionError(f"feature_names must list one name for each of {n_features:,} features.")
    if len(set(map(str, names))) < n_features:
        raise OptionError("feature_names lists a name twice. Rules could not tell those apart.")
    return [str(name) for name in names]
