"""Where a network can be parted into features and a head, with proof."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, takewhile

import numpy as np

from rulelens.errors import ModelError
from rulelens.models.backend import INPUT, Layer
from rulelens.models.layout import Shape
from rulelens.models.network import Network, same_scores, survey_batch
from rulelens.runtime.progress import task
from rulelens.runtime.viewable import Viewable

MOST_NAMED = 12
QUANTISING = ("QuantizeLinear", "DequantizeLinear")


@dataclass(frozen=True)
class Cut(Viewable):
    """A layer, the shape of the features in front of it, and why it cannot be the cut, if so."""

    name: str
    kind: str
    shape: Shape | None
    problem: str | None = None
    default: bool = False

    @property
    def works(self) -> bool:
        """Whether `cut` can name this layer."""
        return self.problem is None

    @property
    def n_features(self) -> int:
        """How many features the rules would have to choose from."""
        return math.prod(self.shape) if self.shape is not None else 0


def cut_network(network: Network, inputs: np.ndarray, name: str | None) -> Network:
    """The network cut in front of the named layer, or by default where its head begins."""
    if name is None and network.backend.steps:
        name = network.backend.steps[0]
    if name == INPUT:
        return network
    prover = _Prover(network, inputs)
    cut = prover.default() if name is None else prover.prove(name)
    if cut is None:
        raise prover.refusal("No layer after the convolutions parts the model cleanly.")
    if cut.shape is None or not cut.works:
        raise prover.refusal(f"The model cannot be cut at {name!r}: {cut.problem}.")
    return network.cut_at(cut.name, cut.shape)


def list_cuts(network: Network, inputs: np.ndarray) -> list[Cut]:
    """The input and every layer, in the order in which they run."""
    prover = _Prover(network, inputs)
    default = prover.default()
    names = [INPUT, *prover.layers]
    cuts = []
    with task("Checking each layer", len(names)) as advance:
        for cut in map(prover.prove, names):
            cuts.append(Cut(cut.name, cut.kind, cut.shape, cut.problem, cut == default))
            advance(1)
    return cuts


def working_cuts(network: Network, inputs: np.ndarray, names: Iterable[str]) -> Iterator[str]:
    """Those of some layers that can be the cut. Each is proved only when it is asked for."""
    prover = _Prover(network, inputs)
    return (name for name in names if prover.prove(name).works)


def body_layers(network: Network) -> list[Layer]:
    """The layers in front of the cut whose results can be read."""
    layers = list(takewhile(lambda layer: layer.name != network.wiring.cut, network.layers()))
    names = [layer.name for layer in layers if layer.gives]
    readable = network.backend.results(survey_batch(network), names) if names else {}
    return [layer for layer in layers if layer.name in readable]


def _entries(layers: list[Layer], at: int) -> Iterator[str]:
    """A layer, and then those that merely quantise what it takes.

    A cut between them makes the layer compute in floats. Its owner's whole numbers overflow on some
    processors, and then only a cut in front of them gives the owner's answers.
    """
    before = takewhile(lambda layer: layer.kind in QUANTISING, reversed(layers[:at]))
    return (layer.name for layer in (layers[at], *before))


class _Prover:
    def __init__(self, network: Network, inputs: np.ndarray) -> None:
        self._network = network
        self._inputs = inputs[: network.batch_size]
        self._scores = network.forward(self._inputs)[1]
        self.layers = {layer.name: layer for layer in network.layers() if layer.name != INPUT}

    def prove(self, name: str) -> Cut:
        if name == INPUT:
            return Cut(INPUT, "", self._network.wiring.input_shape)
        if layer := self.layers.get(name):
            return Cut(name, layer.kind, layer.takes, self._problem(layer))
        return Cut(name, "", None, "no layer of that name runs")

    def default(self) -> Cut | None:
        layers = list(self.layers.values())
        takes_ids = self._inputs.dtype.kind in "iu" or bool(layers and layers[0].takes is None)
        body = [
            index
            for index, layer in enumerate(layers)
            if (layer.role == "convolution" and not layer.dense)
            or (layer.role == "embedding" and takes_ids)
        ]
        if not body:
            return self.prove(INPUT)
        head = layers[body[-1] + 1 :]
        names = [name for at, own in enumerate(head) if own.dense for name in _entries(head, at)]
        if not names:
            # Either the head has no layer that is known as dense, or the last convolution is it.
            classes = self._scores.shape[1]
            names = [layer.name for layer in head if layer.takes and max(layer.takes) > classes]
            names = [name for name in names if len(self.layers[name].takes or ()) == 1]
            names.append(layers[body[-1]].name)
        return next((cut for cut in map(self.prove, names) if cut.works), None)

    def refusal(self, cause: str) -> ModelError:
        proved = (name for name in reversed(self.layers) if self.prove(name).works)
        working = list(islice(proved, MOST_NAMED))
        names = ", ".join(repr(name) for name in [INPUT, *reversed(working)])
        more = " `rulelens layers` lists them all." if len(working) == MOST_NAMED else ""
        return ModelError(f"{cause} These cuts work: {names}.{more}")

    def _problem(self, layer: Layer) -> str | None:
        """Feed the model one batch, but give the layer another's features. Those must decide."""
        if layer.calls != 1:
            return f"it runs {layer.calls} times on each batch"
        if layer.takes is None:
            return "it does not take one row of floats for each sample"
        network = self._network.cut_at(layer.name, layer.takes)
        others = np.roll(self._inputs, 1, axis=0)
        try:
            scores = network.injected(others, network.forward(self._inputs)[0])
        except ValueError:
            return "the model fails when its features are replaced"
        if not same_scores(scores, self._scores, network.backend.rounding):
            return "part of the model passes round it"
        return None
