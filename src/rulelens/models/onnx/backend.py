"""ONNX models, run by ONNX Runtime."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from rulelens.errors import ModelError, OptionError
from rulelens.models.backend import Backend, Label, Layer, Output, Run, failure
from rulelens.models.bundle import Bundle
from rulelens.models.memory import remembered
from rulelens.models.onnx import nodes as onnx_nodes
from rulelens.models.side_inputs import main_input, matched, own_inputs, usual_names
from rulelens.runtime.foreign import reported_as

# A serialised graph holds 2 GB at most. Weights beyond so many bytes go beside it.
MOST_BYTES_INSIDE = 2**30
# ONNX Runtime fuses and widens half-precision and quantised nodes, but not across a cut.
COARSE_ROUNDING = 0.02


class OnnxBackend(Backend):
    def __init__(self, model: onnx.ModelProto, device: str | None = None) -> None:
        graph = model.graph
        constants = {tensor.name for tensor in graph.initializer}
        inputs = {value.name: value for value in graph.input if value.name not in constants}
        if not inputs or not all(value.type.tensor_type.elem_type for value in inputs.values()):
            names = ", ".join(inputs) or "none"
            raise ModelError(f"The ONNX model must take tensors, but its inputs are: {names}.")
        self._model, self._inputs, self._device = model, inputs, device
        self._input = inputs[main_input([*inputs])]
        self._others = [name for name in inputs if name != self._input.name]
        self.other_inputs = usual_names(self._others, self._others)
        self.declared_inputs = own_inputs([*inputs])
        _providers(device)
        self._nodes = onnx_nodes.in_order(graph.node)
        self._steps = onnx_nodes.steps_from(self._nodes, self._input.name)
        self._quantised = onnx_nodes.quantisations(graph, self._nodes)
        self._beside: dict[str, Any] = {}
        self._read_outputs()
        self._sessions: dict[tuple[str | None, tuple[str, ...]], Any] = {}

        declared = self._input.type.tensor_type
        self._dtype = helper.tensor_dtype_to_np_dtype(declared.elem_type)
        self.takes_bytes = self._dtype == np.uint8
        if sizes := [max(dim.dim_value, 0) or None for dim in declared.shape.dim]:
            self.batch_size, self.input_shape = sizes[0], tuple(sizes[1:])
        # Dynamic quantisation takes its scale from the whole batch, so each sample goes in alone.
        if any(node.op_type.startswith("DynamicQuantize") for node in self._nodes):
            self.batch_size = self.batch_size or 1
        if self._quantised or any(t.data_type == TensorProto.FLOAT16 for t in graph.initializer):
            self.rounding = COARSE_ROUNDING

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_sessions": {}, "_beside": {}}

    def layers(self, inputs: np.ndarray) -> list[Layer]:
        names = [name for step in self._steps.values() for name in (step.takes, step.gives)]
        shapes = {
            name: value.shape[1:]
            for name, value in self._compute(names, inputs).items()
            if isinstance(value, np.ndarray) and value.dtype.kind == "f"
            if value.shape[:1] == (inputs.shape[self.batch_axis],)
        }
        self._sessions.clear()
        return [
            Layer(name, step.kind, step.role, shapes.get(step.takes), shapes.get(step.gives))
            for name, step in self._steps.items()
        ]

    @remembered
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
        count = inputs.shape[self.batch_axis] if features is None else len(features)
        return Run(self._read(values, inputs, count), values.get(tapped) if tapped else None)

    @remembered
    def traced(self, inputs: np.ndarray, names: Sequence[str]) -> tuple[Run, dict[str, np.ndarray]]:
        given = {name: self._steps[name].gives for name in names}
        wanted = [source for source, _ in self._outputs.values()]
        values = self._compute([*wanted, *given.values()], inputs)
        run = Run(self._read(values, inputs, inputs.shape[self.batch_axis]))
        return run, {name: values[tensor] for name, tensor in given.items()}

    def _read(self, values: dict[str, Any], inputs: np.ndarray, count: int) -> dict[str, Output]:
        outputs = {
            name: replace(form, values=values[source])
            for name, (source, form) in self._outputs.items()
            if isinstance(values[source], np.ndarray)
        }
        for name, choice in self._choices.items():
            if name in outputs and outputs[name].values.size == count:
                outputs[name] = self._label(name, outputs[name].values, inputs)
            elif all(value.name != choice.scores for value in self._model.graph.output):
                outputs.pop(choice.scores, None)
        return outputs

    @remembered
    def results(self, inputs: np.ndarray, names: Sequence[str]) -> dict[str, np.ndarray]:
        values = self._compute([self._steps[name].gives for name in names], inputs)
        return {name: values[self._steps[name].gives] for name in names}

    def weights(self) -> Iterator[np.ndarray]:
        return (numpy_helper.to_array(tensor) for tensor in self._model.graph.initializer)

    def _read_outputs(self) -> None:
        """Find the tensor to read for each output. The scores behind a label are outputs too."""
        makers = {name: node for node in self._nodes for name in node.output}
        outputs = self._model.graph.output
        self._classes: dict[str, tuple[Any, ...]] = {}
        self._choices = {
            value.name: choice
            for value in outputs
            if (choice := onnx_nodes.choice_behind(makers, self._steps, value.name))
            and _may_be_label(value, choice, self._steps)
        }
        self._outputs: dict[str, tuple[str, Output]] = {}
        for name in [*(v.name for v in outputs), *(c.scores for c in self._choices.values())]:
            source, squash = onnx_nodes.before_squash(makers, name)
            form = Output(np.empty(0), bool(squash), kind="sigmoids" if squash == "Sigmoid" else "")
            if onnx_nodes.is_regression(self._model, makers, name):
                sign = "it was converted from a regressor"
                form = Output(np.empty(0), kind="regressor", sign=sign)
            self._outputs[name] = source, form

    def _label(self, name: str, labels: np.ndarray, inputs: np.ndarray) -> Label:
        choice = self._choices[name]
        if name not in self._classes:
            # Each possible choice is sent through whatever the graph does to it afterwards.
            found = self._compute([choice.chosen, choice.scores], inputs)
            chosen = found[choice.chosen]
            options = [*(choice.options or range(found[choice.scores].size // chosen.size))]
            if name != choice.chosen:
                fed = ((choice.chosen, np.full_like(chosen, option)) for option in options)
                options = [self._compute([name], inputs, one)[name].item(0) for one in fed]
            self._classes[name] = tuple(dict.fromkeys(options))
        places = {label: place for place, label in enumerate(self._classes[name])}
        indices = np.array([places.get(label, -1) for label in labels.ravel().tolist()])
        return Label(indices, classes=self._classes[name])

    def _compute(
        self,
        wanted: Sequence[str],
        inputs: np.ndarray,
        injected: tuple[str, np.ndarray] | None = None,
    ) -> dict[str, Any]:
        """The wanted tensors by name, optionally with one inner tensor supplied from outside."""
        if isinstance(inputs, Bundle):
            given = dict(zip(self._inputs, inputs.ordered([*self._inputs]), strict=True))
        else:
            given = matched(self.sides(inputs), self._others, self._others)
            given[self._input.name] = inputs
        feed = {name: _as_declared(self._inputs[name], values) for name, values in given.items()}
        if injected:
            name, values = injected
            coding = self._quantised.get(name)
            feed[name] = np.ascontiguousarray(coding.codes(values) if coding else values)
        names = tuple(dict.fromkeys(wanted))
        key = injected[0] if injected else None, names
        # Threads need no lock: a session is safe to share, and at worst two make the same one.
        if (session := self._sessions.get(key)) is None:
            session = self._sessions[key] = self._session(feed, names)
        try:
            results = dict(zip(names, session.run(names, feed), strict=True))
        except Exception as error:
            raise failure(inputs, error) from error
        coded = results.keys() & self._quantised.keys()
        return results | {name: self._quantised[name].real(results[name]) for name in coded}

    def _session(self, feed: dict[str, np.ndarray], wanted: Sequence[str]) -> Any:
        """A session for just the nodes that lie between the fed tensors and the wanted ones."""
        graph = self._model.graph
        needed = set(wanted)
        nodes = []
        for node in reversed(self._nodes):
            if any(name in needed and name not in feed for name in node.output):
                nodes.append(node)
                needed.update(onnx_nodes.reads(node))
        # A declared shape lets ONNX Runtime choose its faster convolutions.
        inputs = [*self._inputs.values()] + [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), None)
            for name, array in feed.items()
            if name not in self._inputs
        ]
        weights, beside = self._split([t for t in graph.initializer if t.name in needed])
        part = helper.make_model(
            helper.make_graph(
                nodes[::-1],
                "part",
                inputs,
                [helper.make_empty_tensor_value_info(name) for name in wanted],
                weights,
                sparse_initializer=graph.sparse_initializer,
            ),
            opset_imports=self._model.opset_import,
            functions=self._model.functions,
            ir_version=max(self._model.ir_version, 4),
        )
        settings = onnxruntime.SessionOptions()
        settings.log_severity_level = 4
        # Spinning threads would hold the cores that the search needs next.
        settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
        providers = _providers(self._device)
        with reported_as(ModelError, "ONNX Runtime cannot load the model"):
            settings.add_external_initializers([*beside], [*beside.values()])
            return onnxruntime.InferenceSession(part.SerializeToString(), settings, providers)

    def _split(self, tensors: list[TensorProto]) -> tuple[list[TensorProto], dict[str, Any]]:
        """The weights, with stubs for the largest ones if there are too many; and their values."""
        inside, beside, total = [], {}, 0
        for tensor in sorted(tensors, key=lambda tensor: math.prod(tensor.dims)):
            dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
            total += math.prod(tensor.dims) * dtype.itemsize
            if total <= MOST_BYTES_INSIDE or dtype.isbuiltin != 1 or dtype.hasobject:
                inside.append(tensor)
                continue
            # They are kept, because a session may go on reading them.
            if tensor.name not in self._beside:
                values = onnxruntime.OrtValue.ortvalue_from_numpy(numpy_helper.to_array(tensor))
                self._beside.setdefault(tensor.name, values)
            beside[tensor.name] = self._beside[tensor.name]
            stub = TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type)
            stub.data_location = TensorProto.EXTERNAL
            stub.external_data.add(key="location", value="beside")
            inside.append(stub)
        return inside, beside


def _as_declared(value: onnx.ValueInfoProto, given: Any) -> np.ndarray:
    """In the input's type. A plain column gets the axis that converters declare for it."""
    declared, given = value.type.tensor_type, np.asarray(given)
    if given.ndim == 1 and len(declared.shape.dim) == 2:
        given = given[:, None]
    if declared.elem_type == TensorProto.STRING:
        return given.astype(str).astype(object)
    dtype = helper.tensor_dtype_to_np_dtype(declared.elem_type)
    with suppress(TypeError, ValueError), np.errstate(invalid="ignore"):
        typed = np.ascontiguousarray(given, dtype)
        if dtype.kind == "f" or np.array_equal(typed, given):
            return typed
    raise ModelError(f"The model takes {dtype}, which cannot hold these values of {value.name!r}.")


def _may_be_label(
    value: onnx.ValueInfoProto, choice: onnx_nodes.Choice, steps: dict[str, onnx_nodes.Step]
) -> bool:
    """Floats are scores, unless they are just the choice in another type."""
    kind = value.type.tensor_type.elem_type
    if not kind or helper.tensor_dtype_to_np_dtype(kind).kind != "f":
        return bool(kind)
    casts = {s.gives: s.takes for s in steps.values() if s.kind in {*onnx_nodes.RESHAPING, "Cast"}}
    name = value.name
    while name in casts:
        name = casts[name]
    return name == choice.chosen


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
