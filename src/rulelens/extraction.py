"""From a model and its samples to an explanation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulelens import sanity
from rulelens.data.labels import as_labels, name_classes
from rulelens.describing import described, named
from rulelens.errors import LimitError, OptionError
from rulelens.explanation import Explanation
from rulelens.lens import Lens
from rulelens.limits import MOST_FEATURES, require_memory
from rulelens.networks.fingerprint import fingerprint
from rulelens.networks.probe import Probe
from rulelens.networks.scaling import Scaling
from rulelens.opening import Setup, open_model
from rulelens.options import Method, Options
from rulelens.pool import Pool
from rulelens.progress import showing_progress
from rulelens.record import Record, package_versions
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import Observed, score, with_stats
from rulelens.search.methods import find_rules
from rulelens.search.problem import Problem, held_back
from rulelens.seen import Seen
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
    scaling: Scaling | None = None,
    seed: int = 0,
    device: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Explanation:
    """Rules that describe what `model` does on samples like `inputs`. The model is not changed.

    Args:
        model: A `torch.nn.Module`, an ONNX model, or the path of a model file.
        inputs: What the model takes, one sample in each row; usually the training set.
        labels: True labels. They add accuracy figures and never steer the search.
        cut: The head's first layer, or "input". By default, where the convolutions end.
        method: "compact" for few, wide rules; "dimlp" for rules exact on the training set.
        max_rules: A hard limit. By default, rules are added while they pay on held-back samples.
        max_conditions: A hard limit on each rule; 10 by default.
        stairs: The number of candidate thresholds on each feature, for "dimlp".
        thorough: Search for longer, on more made-up samples.
        class_names: In the order of the model's outputs.
        feature_names: One for each feature at the cut.
        scaling: Arithmetic between `inputs` and the model. Rules keep the units of `inputs`.
        device: Where the model runs. By default, on a GPU if there is one.
        n_jobs: Threads for the search; all cores by default. The rules do not depend on it.
        progress: Show bars on standard error. By default, only on a terminal.
    """
    options = Options(method, max_rules, max_conditions, stairs, thorough, seed)
    workers = Workers(n_jobs)
    with showing_progress(progress):
        opened = open_model(model, inputs, Setup(device, scaling))
        lens, samples = opened.cut_at(cut), opened.samples
        _require_room(len(samples), lens.route.n_features)
        names = name_classes(lens.network.forward(opened.trial)[1].shape[1], class_names, labels)
        truth = None if labels is None else as_labels(labels, len(samples), names)
        given_names = _checked_names(feature_names, lens.route.n_features)

        sight = lens.look(samples)
        sanity.require_several_classes(sight.classes, names)
        sanity.check_answers(sight.classes, truth, names)
        pool = Pool.of(lens, samples, sight, truth)
        observed = Observed(sight.features, sight.classes, truth)
        held = held_back(observed.classes, options)
        training, unseen = observed.split(held)

        found = _search(lens, training, unseen, sight.scores[~held], options, workers)
        rules = RuleSet(tuple(found), names, lens.route.n_features, named(given_names, pool))
        rules = described(with_stats(rules, training, unseen), pool)
        record = Record(
            rules=rules,
            training=score(rules, training, "training"),
            held_out=score(rules, unseen, "held back") if unseen else None,
            route=lens.route,
            options=options,
            model=fingerprint(lens.network),
            versions=package_versions(),
            seen=Seen.of(sight.marks),
        )
    return Explanation(record, lens, pool)


def _search(
    lens: Lens,
    training: Observed,
    unseen: Observed,
    scores: np.ndarray,
    options: Options,
    workers: Workers,
) -> list[Rule]:
    network = lens.network
    problem = Problem(
        training.features,
        training.classes,
        Probe(network, training.features, scores, options.seed),
        unseen.features,
        raw=lens.route.on_input,
    )
    if network.backend.steps and network.backend.steps[0] == network.wiring.cut:
        problem = replace(problem, own_edges=network.backend.steps[1])
    return find_rules(problem, options, workers)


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
    return [str(name) for name in names]
