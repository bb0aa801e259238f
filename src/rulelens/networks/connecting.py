"""Finding out, from a few samples, how a model is to be called."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from rulelens.errors import DataError, ModelError
from rulelens.networks.backend import Backend, Run
from rulelens.networks.layout import Shape, arrange, layouts
from rulelens.networks.network import Network, Wiring, filled, same_scores, score_columns
from rulelens.networks.scaling import Scaling
from rulelens.networks.tasks import require_classifier


def connect(
    backend: Backend,
    samples: np.ndarray,
    scaling: Scaling | None = None,
    output: str | int | None = None,
) -> Network:
    """The network, cut at its input."""
    if scaling and backend.takes_bytes and scaling.scale is None:
        scaling = replace(scaling, scale=1.0)
    network, run = _first_layout_that_runs(backend, samples, scaling)
    inputs = network.wiring.conform(samples)
    output = _score_output(network, run)
    network = replace(network, wiring=replace(network.wiring, output=output))
    if not run.outputs[output].unsquashed and _gives_probabilities(network, inputs):
        network = replace(network, wiring=replace(network.wiring, gives="probabilities"))
    _require_repeatable(network, inputs[:16])
    columns = _widths(run, len(survey_batch(network)))[output]
    require_classifier(run.outputs[output], network.forward(inputs)[1], columns)
    return network


def reconnect(backend: Backend, wiring: Wiring, example: np.ndarray) -> Network:
    """The network as it was wired when some rules were made."""
    network = Network(backend, wiring, example)
    with suppress(ModelError):  # Real samples may run where this made-up example does not.
        _run_or_single(network)
    return network


def survey_batch(network: Network) -> np.ndarray:
    """A batch of an unusual size, so that the batch axis stands out in every layer's shape."""
    return network.for_model(filled(network.example, network.backend.batch_size or 3))


def _first_layout_that_runs(
    backend: Backend, samples: np.ndarray, scaling: Scaling | None
) -> tuple[Network, Run]:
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
            return network, _run_or_single(network)
        except ModelError as error:
            errors.append(error)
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
    if not _widths(run, len(batch)):
        shapes = " and ".join(
            f"{output.values.dtype} of shape {output.values.shape}"
            for output in run.outputs.values()
        )
        raise ModelError(
            f"For {len(batch)} samples the model gives {shapes or 'no tensor'}. "
            "A classifier must give one row of class scores for each sample."
        )
    return run


def _score_output(network: Network, run: Run) -> str:
    """The output with the class scores, where a model also returns features or the like."""
    batch = survey_batch(network)
    widths = _widths(run, len(batch))
    if "logits" in widths:
        return "logits"
    if len(set(widths.values())) > 1:
        dense = [layer.gives for layer in network.backend.layers(batch) if layer.dense]
        last = max(dense[-1] or ()) if dense else None
        if last not in widths.values():
            raise ModelError(
                f"The model has the outputs {', '.join(widths)}, and it is not clear which holds "
                "the class scores. Name that one 'logits', or return it alone."
            )
        widths = {name: width for name, width in widths.items() if width == last}
    return next(iter(widths))


def _gives_probabilities(network: Network, inputs: np.ndarray) -> bool:
    scores = network.forward(inputs)[1]
    batch = survey_batch(network)
    if _widths(network.backend.run(batch), len(batch))[network.wiring.output] > 1:
        return bool(scores.min() >= 0 and np.allclose(scores.sum(1), 1, atol=1e-2))
    if inputs.dtype.kind == "f" and not network.backend.takes_bytes:
        # Scores may happen to lie in [0, 1] on real samples, but not on wild ones as well.
        wild = np.concatenate([inputs[:8] * 64, inputs[:8] * -64])
        with suppress(ModelError):
            scores = np.concatenate([scores, network.forward(wild)[1]])
    return not ((scores[:, 1] < 0) | (scores[:, 1] > 1)).any()


def _require_repeatable(network: Network, inputs: np.ndarray) -> None:
    scores = network.forward(inputs)[1]
    half = np.arange(len(inputs))[::-2]
    # Half precision rounds differently with the batch size, by up to a percent.
    if not same_scores(network.forward(inputs[half])[1], scores[half], tolerance=0.02):
        raise ModelError(
            "The model gives other scores when it meets the same sample again, so no rules can "
            "describe it. Look for dropout that ignores eval mode, or statistics across the batch."
        )


def _widths(run: Run, count: int) -> dict[str, int]:
    columns = {name: score_columns(output.values, count) for name, output in run.outputs.items()}
    return {name: values.shape[1] for name, values in columns.items() if values is not None}


def _fits(shape: Shape, declared: tuple[int | None, ...] | None) -> bool:
    if declared is None:
        return True
    pairs = zip(shape, declared, strict=False)
    return len(shape) == len(declared) and all(wanted in (size, None) for size, wanted in pairs)
