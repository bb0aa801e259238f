"""ONNX models, run by ONNX Runtime."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from rulelens.errors import ModelError, OptionError, first_line
from rulelens.networks.backend import Backend, Layer, Output, Role, Run
from rulelens.networks.side_inputs import main_input, matched
from rulelens.networks.tasks import SigmoidOutput

ROLES: dict[str, Role] = {
    "Conv": "convolution",
    "ConvInteger": "convolution",
    "ConvTranspose": "convolution",
    "QLinearConv": "convolution",
    "Gemm": "linear",
    "MatMul": "linear",
}
SQUASHING = {"Softmax", "LogSoftmax", "Sigmoid"}
RESHAPING = {"Identity", "Reshape", "Squeeze", "Flatten", "ZipMap"}


@dataclass(frozen=True)
class _Step:
    """A node that is computed from the model's input. `takes` is the first tensor that is."""

    kind: str
    role: Role
    takes: str
    gives: str


class OnnxBackend(Backend):
    def __init__(self, model: onnx.ModelProto, device: str | None = None) -> None:
        graph = model.graph
        constants = {tensor.name for tensor in graph.initializer}
        inputs = {value.name: value for value in graph.input if value.name not in constants}
        if not inputs or not all(value.type.tensor_type.elem_type for value in inputs.values()):
            names = ", ".join(inputs) or "none"
            raise ModelError(f"The ONNX model must take tensors, but its inputs are: {names}.")
        self._model = model
        self._inputs = inputs
        self._input = inputs[main_input([*inputs])]
        self._providers = _providers(device)
        self._steps = _steps(graph, self._input.name)
        self._outputs = {value.name: _before_squash(graph, value.name) for value in graph.output}
        self._sessions: dict[tuple[str | None, tuple[str, ...]], Any] = {}

        declared = self._input.type.tensor_type
        self._dtype = helper.tensor_dtype_to_np_dtype(declared.elem_type)
        self.takes_bytes = self._dtype == np.uint8
        if sizes := [max(dim.dim_value, 0) or None for dim in declared.shape.dim]:
            self.batch_size, self.input_shape = sizes[0], tuple(sizes[1:])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_sessions": {}}

    def layers(self, inputs: np.ndarray) -> list[Layer]:
        names = [name for step in self._steps.values() for name in (step.takes, step.gives)]
        shapes = {
            name: value.shape[1:]
            for name, value in self._compute(names, inputs).items()
            if _is_float(value) and value.shape[:1] == (len(inputs),)
        }
        self._sessions.clear()
        return [
            Layer(name, step.kind, step.role, shapes.get(step.takes), shapes.get(step.gives))
            for name, step in self._steps.items()
        ]

    def run(
        self, inputs: np.ndarray, cut: str | None = None, features: np.ndarray | None = None
    ) -> Run:
        if cut is not None and cut not in self._steps:
            raise ModelError(f"The ONNX model has no node named {cut!r}.")
        tapped = None if cut is None else self._steps[cut].takes
        wanted = [source for source, _ in self._outputs.values()]
        if tapped is None:
            values = self._compute(wanted, inputs)
        elif features is None:
            values = self._compute([*wanted, tapped], inputs)
        else:
            values = self._compute(wanted, inputs, (tapped, features))
        outputs = {
            name: (SigmoidOutput if squash == "Sigmoid" else Output)(values[source], bool(squash))
            for name, (source, squash) in self._outputs.items()
            if isinstance(values[source], np.ndarray)
        }
        return Run(outputs, values.get(tapped) if tapped else None)

    def results(self, inputs: np.ndarray, names: Sequence[str]) -> dict[str, np.ndarray]:
        values = self._compute([self._steps[name].gives for name in names], inputs)
        return {name: values[self._steps[name].gives] for name in names}

    def weights(self) -> Iterator[np.ndarray]:
        return (numpy_helper.to_array(tensor) for tensor in self._model.graph.initializer)

    def _compute(
        self,
        wanted: Sequence[str],
        inputs: np.ndarray,
        injected: tuple[str, np.ndarray] | None = None,
    ) -> dict[str, Any]:
        """The wanted tensors by name, optionally with one inner tensor supplied from outside."""
        feed = {self._input.name: np.ascontiguousarray(inputs, self._dtype)}
        if self._dtype.kind != "f" and not np.array_equal(feed[self._input.name], inputs):
            raise ModelError(f"The model takes {self._dtype}, which cannot hold these values.")
        others = [name for name in self._inputs if name not in feed]
        for name, values in matched(self.sides(inputs), others, others).items():
            dtype = helper.tensor_dtype_to_np_dtype(self._inputs[name].type.tensor_type.elem_type)
            feed[name] = np.ascontiguousarray(values, dtype)
        if injected:
            feed[injected[0]] = np.ascontiguousarray(injected[1])
        names = tuple(dict.fromkeys(wanted))
        key = injected[0] if injected else None, names
        # Threads need no lock: a session is safe to share, and at worst two make the same one.
        if (session := self._sessions.get(key)) is None:
            session = self._sessions[key] = self._session(feed, names)
        try:
            return dict(zip(names, session.run(names, feed), strict=True))
        except Exception as error:
            raise ModelError(
                f"The model fails on samples of shape {inputs.shape[1:]}: {first_line(error)}"
            ) from error

    def _session(self, feed: dict[str, np.ndarray], wanted: Sequence[str]) -> Any:
        """A session for just the nodes that lie between the fed tensors and the wanted ones."""
        graph = self._model.graph
        needed = set(wanted)
        nodes = []
        for node in reversed(graph.node):
            if any(name in needed and name not in feed for name in node.output):
                nodes.append(node)
                needed.update(_inputs(node))
        # A declared shape lets ONNX Runtime choose its faster convolutions.
        inputs = [*self._inputs.values()] + [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), None)
            for name, array in feed.items()
            if name not in self._inputs
        ]
        part = helper.make_model(
            helper.make_graph(
                nodes[::-1],
                "part",
                inputs,
                [helper.make_empty_tensor_value_info(name) for name in wanted],
                [tensor for tensor in graph.initializer if tensor.name in needed],
            ),
            opset_imports=self._model.opset_import,
            functions=self._model.functions,
            ir_version=max(self._model.ir_version, 4),
        )
        settings = onnxruntime.SessionOptions()
        settings.log_severity_level = 4
        # Spinning threads would hold the cores that the search needs next.
        settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            return onnxruntime.InferenceSession(part.SerializeToString(), settings, self._providers)
        except Exception as error:
            raise ModelError(f"ONNX Runtime cannot load the model: {first_line(error)}") from error


def _steps(graph: onnx.GraphProto, source: str) -> dict[str, _Step]:
    steps: dict[str, _Step] = {}
    computed = {source}
    for index, node in enumerate(graph.node):
        taken = [name for name in _inputs(node) if name in computed]
        if taken and node.output and node.op_type not in ("Shape", "Size"):
            computed.update(node.output)
            looks_up = node.op_type == "Gather" and taken == node.input[1:]
            role = "embedding" if looks_up else ROLES.get(node.op_type, "other")
            name = node.name if node.name and node.name not in steps else f"{node.op_type}_{index}"
            steps[name] = _Step(node.op_type, role, taken[0], node.output[0])
    return steps


def _inputs(node: onnx.NodeProto) -> Iterator[str]:
    """The tensors that a node reads, including those that its branches and loops read."""
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _inputs(inner)


def _before_squash(graph: onnx.GraphProto, output: str) -> tuple[str, str | None]:
    """The tensor to read for an output, and the softmax or sigmoid that this passes over."""
    makers = {name: node for node in graph.node for name in node.output}
    node = makers.get(output)
    if node and node.op_type == "ZipMap":
        output = node.input[0]
    for _ in makers:
        if node is None or node.op_type not in RESHAPING:
            break
        node = makers.get(node.input[0])
    if node and node.op_type in SQUASHING:
        across_batch = any(item.name == "axis" and item.i == 0 for item in node.attribute)
        if not across_batch:
            return node.input[0], node.op_type
    return output, None


def _providers(device: str | None) -> list[Any]:
    kind, _, number = str(device or "").partition(":")
    has_gpu = "CUDAExecutionProvider" in onnxruntime.get_available_providers()
    if kind == "cpu" or not (kind or has_gpu):
        return ["CPUExecutionProvider"]
    if kind in ("", "cuda") and has_gpu:
        settings = {"device_id": number or "0", "use_tf32": "0"}
        return [("CUDAExecutionProvider", settings), "CPUExecutionProvider"]
    raise OptionError(
        f"Device {device!r} cannot be used: ONNX models run on 'cpu', "
        "or on 'cuda' with the onnxruntime-gpu package."
    )


def _is_float(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"
