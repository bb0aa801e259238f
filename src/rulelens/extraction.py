"""From a model and its samples to an explanation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rulelens.errors import LimitError, OptionError
from rulelens.explanation import Explanation
from rulelens.fitting import Split
from rulelens.limits import MOST_FEATURES, require_memory
from rulelens.networks.scaling import Scaling
from rulelens.opening.models import Setup
from rulelens.opening.opened import Opened, open_model
from rulelens.options import Method, Options
from rulelens.progress import showing_progress
from rulelens.search.methods import find_rules
from rulelens.search.problem import Problem
from rulelens.viewing import sanity
from rulelens.viewing.pool import Pool
from rulelens.workers import Workers

# For each value of the feature matrix: itself, its copy for the search, and its codes.
BYTES_FOR_A_VALUE = 14


def extract(
    model: Any,
    inputs: Any,
    *,
    labels: Any = None,
    cut: str | None = None,
    method: Method = "compact",
    max_rules: int | None = None,
    max_conditions: int | None = None,
    stairs: int | None = None,
    thorough: bool = False,
    class_names: Sequence[str] | None = None,
    feature_names: Sequence[str] | None = None,
    vocabulary: Any = None,
    tokenizer: Any = None,
    text_length: int | None = None,
    pad_left: bool | None = None,
    scaling: Scaling | None = None,
    image_shape: Sequence[int] | None = None,
    transformer: Any = None,
    threshold: float | None = None,
    seed: int = 0,
    device: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Explanation:
    """Rules that describe what `model` does on samples like `inputs`. The model is not changed.

    Args:
        model: A PyTorch, ONNX or Keras network, its path, or anything else that predicts.
        inputs: Usually the training set: an array, a DataFrame, a list of texts, or a path.
        labels: True labels. They add accuracy figures and never steer the search.
        cut: The head's first layer, or "input". By default, where the convolutions end.
        method: "compact" for few, wide rules; "dimlp" for rules exact on the training set.
        max_rules: A hard limit. By default, rules are added while they pay on held-back samples.
        max_conditions: A hard limit on each rule; 10 by default.
        stairs: The number of candidate thresholds on each feature, for "dimlp".
        thorough: Search for longer, on more made-up samples.
        class_names: In the order of the model's outputs.
        feature_names: One for each feature at the cut.
        vocabulary: For text: the tokens in the order of their ids, or a map from token to id.
        tokenizer: Turns a raw text into ids or tokens. By default, texts are split into words.
        text_length: Raw texts are padded or cut to so many tokens; by default, the longest's.
        pad_left: Pad raw texts in front. By default, as the given ids or the tokenizer do.
        scaling: Arithmetic between `inputs` and the model. Rules keep the units of `inputs`.
        image_shape: For image files: (height, width) or (channels, height, width).
        transformer: For a table: what encodes it for the model. Rules speak of the table itself.
        threshold: The probability from which a model of two classes chooses the second.
        device: Where the model runs. By default, on a GPU if there is one.
        n_jobs: Threads for the search; all cores by default. The rules do not depend on it.
        progress: Show bars on standard error. By default, only on a terminal.
    """
    options = Options(method, max_rules, max_conditions, stairs, thorough, seed)
    workers = Workers(n_jobs)
    setup = Setup(
        device, scaling, image_shape, vocabulary, tokenizer, text_length, transformer, threshold,
        class_names, feature_names, pad_left,
    )  # fmt: skip
    with showing_progress(progress):
        opened = open_model(model, inputs, setup)
        return explanation_of(opened, labels, cut, feature_names, options, workers)


def explanation_of(
    opened: Opened, labels: Any, cut: str | None, feature_names: Sequence[str] | None,
    options: Options, workers: Workers,
) -> Explanation:  # fmt: skip
    lens, samples = opened.cut_at(cut), opened.samples
    _require_room(len(samples), lens.route.n_features)
    feature_names = _checked_names(feature_names, lens.route.n_features)
    opened.check_classes(labels)
    sight = lens.look(samples)
    class_names, own, truth = opened.classes(labels)
    lens = replace(lens, route=replace(lens.route, own_labels=own))

    whole = Pool(lens, samples, sight, truth, opened.given.names)
    sanity.require_several_classes(whole.observed.classes, class_names)
    sanity.check_answers(whole.sight.scores, truth, class_names)
    split = Split.of(whole, options)
    problem = _problem(split, options)
    if lens.route.columns and lens.route.view:
        sanity.check_columns(lens.route.columns, problem.usable, whole.observed, class_names)
    rules = find_rules(problem, options, workers)
    record = split.record(rules, class_names, feature_names, options)
    return Explanation(record, lens, whole.bounded())


def _problem(split: Split, options: Options) -> Problem:
    training = split.training
    route, steps = training.lens.route, training.lens.network.backend.steps
    return Problem(
        training.sight.features,
        training.observed.classes,
        training.probe(options.seed),
        split.unseen.sight.features,
        own_edges=steps[1] if steps and steps[0] == route.wiring.cut else None,
        raw=not route.hidden,
        categorical=route.columns.categorical if route.columns and route.view else {},
    )


def _require_room(n_samples: int, n_features: int) -> None:
    if n_features > MOST_FEATURES:
        raise LimitError(
            f"The cut has {n_features:,} features, and the limit is {MOST_FEATURES:,}. "
            "Choose a later cut; `rulelens layers` lists them."
        )
    size = BYTES_FOR_A_VALUE * n_samples * n_features
    require_memory(size, f"A search over {n_samples:,} samples of {n_features:,} features")


def _checked_names(names: Sequence[str] | None, n_features: int) -> list[str]:
    if names is None:
        return []
    if isinstance(names, str) or len(names) != n_features:
        raise OptionError(f"feature_names must list one name for each of {n_features:,} features.")
    if len(set(map(str, names))) < n_features:
        raise OptionError("feature_names lists a name twice. Rules could not tell those apart.")
    return [str(name) for name in names]
