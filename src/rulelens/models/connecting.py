"""Finding out, from a few samples, how a model is to be called."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from rulelens.errors import DataError, ModelError, RulelensError
from rulelens.models.backend import Backend, Run
from rulelens.models.layout import Shape, arrange, layouts
from rulelens.models.network import Network, Wiring, filled, same_scores, survey_batch
from rulelens.models.outputs import answering, wired_to_answer
from rulelens.models.scaling import Scaling
from rulelens.models.tasks import CompetingOutput, require_classifier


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
    network = replace(network, wiring=wired_to_answer(network, inputs, output))
    network = replace(network, wiring=_with_reading(network, run, inputs))
    _require_repeatable(network, inputs[:16])
    return network


def reconnect(backend: Backend, wiring: Wiring, example: np.ndarray) -> Network:
    """The network as it was wired when some rules were made."""
    network = Network(backend, wiring, example)
    with suppress(ModelError):  # Real samples may run where this made-up example does not.
        _run_or_single(network)
    return network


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
    if not answering(run, len(batch)):
        shapes = " and ".join(
            f"{output.values.dtype} of shape {output.values.shape}"
            for output in run.outputs.values()
        )
        raise ModelError(
            f"For {len(batch)} samples the model gives {shapes or 'no tensor'}. "
            "A classifier must give one row of class scores for each sample."
        )
    return run


def _with_reading(network: Network, run: Run, inputs: np.ndarray) -> Wiring:
    """The wiring, with what kind of numbers the scores are."""
    wiring = network.wiring
    name = wiring.behind if wiring.n_labels else wiring.output
    if name is None:
        return wiring
    output, values = run.outputs[name], network.outputs(inputs, [name])[name]
    alone = values.shape[1] == 1
    bounded = not output.unsquashed and bool(values.min() >= 0 and values.max() <= 1 + 1e-6)
    add_up = not alone and np.allclose(values.sum(1), 1, atol=1e-2)
    bounded = bounded and (add_up or (name != "logits" and _stays_bounded(network, inputs, name)))
    if bounded and (alone or add_up):
        wiring = replace(wiring, gives="probabilities")
    if wiring.n_labels:
        return wiring
    require_classifier(output, values, bounded)
    if alone:
        return replace(wiring, read_as="probability" if bounded or output.unsquashed else "logit")
    told = output.unsquashed or wiring.gives != "scores" or isinstance(output, CompetingOutput)
    return wiring if told else replace(wiring, read_as="logits")


def _stays_bounded(network: Network, inputs: np.ndarray, name: str) -> bool:
    """Scores may happen to lie in [0, 1] on real samples, but not on wild ones as well."""
    if inputs.dtype.kind == "f" and not network.backend.takes_bytes:
        wild = np.concatenate([inputs[:8] * 64, inputs[:8] * -64])
        # A table's codes, for one, cannot be made wild.
        with suppress(RulelensError, IndexError), np.errstate(all="ignore"):
            values = network.outputs(wild, [name])[name]
            return not ((values < 0) | (values > 1)).any()
    return True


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
