"""Finding out, from a few samples, how a model is to be called and which output is its answer."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from rulelens.errors import DataError, ModelError, OptionError
from rulelens.models.backend import Backend, Label, Layer, Output, Run
from rulelens.models.layout import Shape, arrange, layouts
from rulelens.models.network import (
    Network,
    Wiring,
    as_distribution,
    filled,
    label_column,
    same_scores,
    score_columns,
    survey_batch,
)
from rulelens.models.scaling import Scaling
from rulelens.models.targets import Choice, output_and_column

# Scores stand behind a label if they give it this often. The two differ near a tuned threshold.
LEAST_AGREEMENT = 0.9


def connect(
    backend: Backend,
    samples: np.ndarray,
    scaling: Scaling | None = None,
    output: Choice | None = None,
) -> Network:
    """The network, cut at its input. Its output is yet to be read: see `read_answers`."""
    if scaling and backend.takes_bytes and scaling.scale is None:
        scaling = replace(scaling, scale=1.0)
    network = _first_layout_that_runs(backend, samples, scaling)
    inputs = network.wiring.conform(samples)
    network = replace(network, wiring=_wired_to_answer(network, inputs, output))
    _require_repeatable(network, inputs[:16])
    return network


def reconnect(backend: Backend, wiring: Wiring, example: np.ndarray) -> Network:
    """The network as it was wired when some rules were made."""
    network = Network(backend, wiring, example)
    with suppress(ModelError):  # Real samples may run where this synthetic example does not.
        _run_or_single(network)
    return network


def _first_layout_that_runs(
    backend: Backend, samples: np.ndarray, scaling: Scaling | None
) -> Network:
    given = samples.shape[1:]
    shapes = [shape for shape in layouts(given) if _fits(shape, backend.input_shape)]
    if not shapes:
        wanted = ", ".join(str(size or "any") for size in backend.input_shape or ())
        raise DataError(f"The samples have shape {given}, but the model takes ({wanted}).")
    example = filled(samples, 2) if scaling is None else scaling.own_units(filled(samples, 2))
    errors = []
    for shape in shapes:
        network = Network(backend, Wiring(shape, shape, scaling=scaling), arrange(example, shape))
        try:
            _run_or_single(network)
        except ModelError as error:
            errors.append(error)
        else:
            return network
    # A grey image without its channel axis is the likeliest to fail for a reason of no interest.
    raise errors[min(len(errors) - 1, len(given) == 2)]


def _run_or_single(network: Network) -> Run:
    """A first run. A model that fails on a batch may still take one sample at a time."""
    backend = network.backend
    try:
        return _checked_run(network)
    except ModelError as error:
        # One sample without its channel axis would pass for an unbatched image.
        if backend.batch_size or len(network.wiring.input_shape) == 2:
            raise
        backend.batch_size = 1
        try:
            return _checked_run(network)
        except ModelError:
            backend.batch_size = None
            raise error from error.__cause__


def _checked_run(network: Network) -> Run:
    batch = survey_batch(network)
    run = network.backend.run(batch)
    if not _answering(run, len(batch)):
        shapes = " and ".join(
            f"{output.values.dtype} of shape {output.values.shape}"
            for output in run.outputs.values()
        )
        raise ModelError(
            f"For {len(batch)} samples the model gives {shapes or 'no tensor'}. "
            "A classifier must give one row of class scores for each sample."
        )
    return run


def _require_repeatable(network: Network, inputs: np.ndarray) -> None:
    scores = network.forward(inputs)[1]
    half = np.arange(len(inputs))[::-2]
    # Half precision rounds differently with the batch size, by up to a percent.
    if not same_scores(network.forward(inputs[half])[1], scores[half], tolerance=0.02):
        raise ModelError(
            "The model gives other scores when it meets the same sample again, so no rules can "
            "describe it. Look for dropout that ignores eval mode, or statistics across the batch."
        )


def _fits(shape: Shape, declared: tuple[int | None, ...] | None) -> bool:
    if declared is None:
        return True
    pairs = zip(shape, declared, strict=False)
    return len(shape) == len(declared) and all(wanted in (size, None) for size, wanted in pairs)


def several_outputs(outputs: Mapping[str, np.ndarray]) -> ModelError:
    listed = ", ".join(
        f"{name!r} ({np.prod(values.shape[1:], dtype=int)} {values.dtype})"
        for name, values in outputs.items()
    )
    return ModelError(
        f"The model has several outputs: {listed}. Say which to explain, by name or by index: "
        f"output={next(iter(outputs))!r}, or --output on the command line."
    )


def _answering(run: Run, count: int) -> dict[str, np.ndarray]:
    """The outputs that could be an answer: a matrix of scores, or a vector of labels."""
    found = {}
    for name, output in run.outputs.items():
        scores, labels = score_columns(output.values, count), label_column(output.values, count)
        if (values := labels if scores is None else scores) is not None:
            found[name] = values
    return found


def _wired_to_answer(network: Network, inputs: np.ndarray, wanted: Choice | None) -> Wiring:
    """The network's wiring, with the output that decides and the scores behind it."""
    batch = survey_batch(network)
    run = network.backend.run(batch)
    # An output that is no sample's, such as a list of the classes, may fit one batch by chance.
    other = filled(batch, network.backend.batch_size or 2)
    fitting = _answering(network.backend.run(other), len(other))
    values = network.outputs(inputs, [n for n in _answering(run, len(batch)) if n in fitting])
    if not values:
        raise ModelError("The model does not give one row of class scores for each sample.")
    scores = {name: score_columns(part, len(inputs)) for name, part in values.items()}
    matrices = {name: part for name, part in scores.items() if part is not None}
    labels = {name: part.ravel() for name, part in values.items() if name not in matrices}
    declared = [name for name in labels if isinstance(run.outputs[name], Label)]

    titles = {name: output.title or name for name, output in run.outputs.items()}
    keys = {title: name for name, title in titles.items()}
    if (title := output_and_column([*keys], wanted)[0]) is not None:
        if (name := keys[title]) not in values:
            raise OptionError(f"The output {name!r} holds no class scores or class for a sample.")
    elif len(choices := declared or _choices(network, matrices, labels)) == 1:
        name = choices[0]
    else:
        raise several_outputs({titles[name]: values[name] for name in choices})
    if name in matrices:
        return replace(network.wiring, output=name)

    output, count = run.outputs[name], 0
    if isinstance(output, Label):
        backend, count = network.backend, len(output.classes)
        while backend is not None:  # Its wrappers, and the model inside them.
            backend.classes, backend = output.names, getattr(backend, "inner", None)  # type: ignore[assignment]
    following = [key for key, matrix in matrices.items() if _follows(labels[name], matrix)]
    summing = [key for key, matrix in matrices.items() if count and _add_up(matrix)]
    for behind in following + summing:
        if count in (0, width := max(matrices[behind].shape[1], 2)):
            return replace(network.wiring, output=name, behind=behind, n_labels=width)
    count = count or _count_of_labels(network, output)
    return replace(network.wiring, output=name, n_labels=count)


def _choices(
    network: Network, scores: dict[str, np.ndarray], labels: dict[str, np.ndarray]
) -> list[str]:
    """The outputs that give different answers."""
    heads = ["logits"] if "logits" in scores else list(_heads(network, scores))
    if len(heads) != 1:
        return [*heads, *labels]
    matrix = scores[heads[0]]
    # Other whole numbers are such things as lengths. One score may be the label's confidence.
    labels = {
        name: values
        for name, values in labels.items()
        if matrix.shape[1] == 1 or 0 <= values.min() <= values.max() < matrix.shape[1]
    }
    following = [name for name, values in labels.items() if _follows(values, matrix)]
    return following if len(following) == len(labels) == 1 else [*heads, *labels]


def _heads(network: Network, scores: dict[str, np.ndarray]) -> Iterator[str]:
    """The scores, without a second form of the same ones, and without features."""
    distinct: dict[str, np.ndarray] = {}
    for name, values in scores.items():
        shares = as_distribution(values)
        if not any(same_scores(shares, other) for other in distinct.values()):
            distinct[name] = shares
    narrowest = min((scores[name].shape[1] for name in distinct), default=0)
    for name in distinct:
        if scores[name].shape[1] == narrowest or not _are_features(network, name):
            yield name


def _are_features(network: Network, name: str) -> bool:
    """Whether a dense layer takes this output, or no layer with weights can have made it."""
    backend, batch = network.backend, survey_batch(network)
    values = backend.run(batch).outputs[name].values
    width, weighted = values[0].size, _weighted(network)
    for layer in weighted:
        if layer.dense and layer.takes == (width,) and layer.calls == 1:
            taken = backend.run(batch, layer.name).features
            if taken is not None and same_scores(taken.ravel(), values.ravel()):
                return True
    others = (output.values[:1].size for output in backend.run(batch).outputs.values())
    made = {
        layer.gives[-1 if layer.role == "linear" or layer.channels_last else 0]
        for layer in weighted
        if layer.gives
    }
    return width not in made and not made.isdisjoint(others)


def _weighted(network: Network) -> list[Layer]:
    return [layer for layer in network.layers() if layer.role in ("linear", "convolution")]


def _follows(labels: np.ndarray, scores: np.ndarray) -> bool:
    """Whether the labels go by these scores: by the highest, or for two classes by a threshold."""
    shares = as_distribution(scores)
    if shares.shape[1] == 2 and set(labels.tolist()) == {0, 1}:
        return bool(shares[labels == 0, 1].max() <= shares[labels == 1, 1].min())
    return bool((shares.argmax(1) == labels).mean() >= LEAST_AGREEMENT)


def _add_up(scores: np.ndarray) -> bool:
    return scores.shape[1] > 1 and same_scores(as_distribution(scores), scores)


def _count_of_labels(network: Network, output: Output) -> int:
    if output.values.dtype == bool:
        return 2
    if dense := [layer.gives for layer in _weighted(network) if layer.dense]:
        return max(2, *dense[-1] or ())
    raise ModelError(
        "The model gives a whole number for each sample, and does not show how many classes "
        "there are. Have it return its class scores."
    )
