"""What can be read from an ONNX graph's nodes without running it."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

from rulelens.errors import ModelError
from rulelens.models.backend import Role

ROLES: dict[str, Role] = {
    **dict.fromkeys(("Conv", "ConvInteger", "ConvTranspose", "QLinearConv"), "convolution"),
    **dict.fromkeys(("Gemm", "MatMul", "QGemm", "QLinearMatMul", "MatMulNBits"), "linear"),
}
SQUASHING = {"Softmax", "LogSoftmax", "Sigmoid"}
RESHAPING = {"Identity", "Reshape", "Squeeze", "Flatten", "ZipMap"}
COMPARING = {"Greater", "GreaterOrEqual", "Less", "LessOrEqual"}

Makers = Mapping[str, NodeProto]


@dataclass(frozen=True)
class Step:
    """A node that is computed from the model's input. `takes` is the first tensor that is."""

    kind: str
    role: Role
    takes: str
    gives: str


@dataclass(frozen=True)
class Choice:
    """Where a graph chooses a class: the tensor with the choice, and the one that it goes by."""

    chosen: str
    scores: str
    options: tuple[Any, ...] | None
    """The values that `chosen` can hold. None for a place among the scores."""


@dataclass(frozen=True)
class Quantisation:
    """How the whole numbers of a tensor stand for real ones."""

    scale: np.ndarray
    zero: np.ndarray

    def real(self, codes: np.ndarray) -> np.ndarray:
        return (codes.astype(np.float32) - self.zero) * self.scale

    def codes(self, values: np.ndarray) -> np.ndarray:
        limits = np.iinfo(self.zero.dtype)
        codes = np.rint(values / self.scale) + self.zero
        return codes.clip(limits.min, limits.max).astype(self.zero.dtype)


def in_order(nodes: Sequence[NodeProto]) -> list[NodeProto]:
    """Each node after those that it reads, and otherwise as they were. Converters append some."""
    places = {name: place for place, node in enumerate(nodes) for name in node.output if name}
    sources = ({places[name] for name in reads(node) if name in places} for node in nodes)
    sorter = TopologicalSorter(dict(enumerate(sources)))
    try:
        sorter.prepare()
    except CycleError:
        raise ModelError("The ONNX model is damaged: its nodes form a circle.") from None
    ready: list[int] = []
    ordered = []
    while sorter.is_active():
        for place in sorter.get_ready():
            heapq.heappush(ready, place)
        sorter.done(place := heapq.heappop(ready))
        ordered.append(nodes[place])
    return ordered


def reads(node: NodeProto) -> Iterator[str]:
    """The tensors that a node reads, including those that its branches and loops read."""
    yield from node.input
    for attribute in node.attribute:
        body = attribute.g
        own = {value.name for value in body.input} | {name for n in body.node for name in n.output}
        yield from (name for inner in body.node for name in reads(inner) if name not in own)


def steps_from(nodes: Sequence[NodeProto], source: str) -> dict[str, Step]:
    steps: dict[str, Step] = {}
    computed = {source}
    for index, node in enumerate(nodes):
        taken = [name for name in reads(node) if name in computed]
        if taken and node.output and node.op_type not in ("Shape", "Size"):
            computed.update(node.output)
            looks_up = node.op_type == "Gather" and taken == node.input[1:]
            role = "embedding" if looks_up else ROLES.get(node.op_type, "other")
            name = node.name if node.name and node.name not in steps else f"{node.op_type}_{index}"
            steps[name] = Step(node.op_type, role, taken[0], node.output[0])
    return steps


def before_squash(makers: Makers, output: str) -> tuple[str, str | None]:
    """The tensor to read for an output, and the softmax or sigmoid that this passes over."""
    node = makers.get(output)
    if node and node.op_type == "ZipMap":
        output = node.input[0]
    while node and node.op_type in RESHAPING:
        node = makers.get(node.input[0])
    if node and node.op_type in SQUASHING and _attributes(node).get("axis") != 0:
        return node.input[0], node.op_type
    return output, None


def choice_behind(makers: Makers, steps: Mapping[str, Step], output: str) -> Choice | None:
    """The last choice on the way to an output, which casts and look-ups may follow."""
    sources = {name: step.takes for step in steps.values() for name in makers[step.gives].output}
    while node := makers.get(output):
        attributes = _attributes(node)
        labels = [values for name, values in attributes.items() if name.startswith("classlabels")]
        if labels and node.op_type.endswith("Classifier"):
            if output != node.output[0]:
                break
            options = (one.decode() if isinstance(one, bytes) else one for one in labels[0])
            return Choice(output, node.output[1], tuple(options))
        if node.op_type in ("ArgMax", "ArgMin"):
            return Choice(output, node.input[0], None)
        if node.op_type in COMPARING and output in sources:
            return Choice(output, sources[output], (False, True))
        output = sources.get(output, "")
    return None


def is_regression(model: onnx.ModelProto, makers: Makers, output: str) -> bool:
    """Whether a converter of scikit-learn models or boosters marked this output as a quantity."""
    node = makers.get(output)
    while node and node.op_type in {*RESHAPING, "Cast"}:
        node = makers.get(node.input[0])
    if node and node.op_type.endswith("Regressor"):
        return _attributes(node).get("post_transform", b"NONE") == b"NONE"
    return model.producer_name == "skl2onnx" and output == "variable"


def quantisations(graph: onnx.GraphProto, nodes: Sequence[NodeProto]) -> dict[str, Quantisation]:
    """For each tensor of whole numbers in a statically quantised graph, what they stand for."""
    constants = {tensor.name: tensor for tensor in graph.initializer}
    found: dict[str, Quantisation] = {}
    for node in reversed(nodes):
        if node.op_type.startswith(("QLinear", "QGemm", "DequantizeLinear")):
            at = 2 if node.op_type == "QLinearConcat" else 0
            for source in range(at, len(node.input) if at else 1, 3):
                name, *rest = node.input[source : source + 3]
                if name not in constants and len(rest) == 2 and constants.keys() >= set(rest):
                    scale, zero = (numpy_helper.to_array(constants[part]) for part in rest)
                    if scale.size == 1 and zero.dtype.kind in "iu":
                        found[name] = Quantisation(scale.reshape(()), zero.reshape(()))
        elif node.op_type in {*RESHAPING, "MaxPool", "Transpose"} and node.output[0] in found:
            found[node.input[0]] = found[node.output[0]]
    return found


def _attributes(node: NodeProto) -> dict[str, Any]:
    wanted = ("axis", "classlabels", "post_transform")
    attributes = (item for item in node.attribute if item.name.startswith(wanted))
    return {item.name: helper.get_attribute_value(item) for item in attributes}
