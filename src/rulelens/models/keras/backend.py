"""Keras 3 models, on whichever backend Keras has, run as they are and left as they were."""

import re
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import numpy as np

from rulelens.errors import ModelError, OptionError, first_line
from rulelens.models.backend import (
    Backend,
    Layer,
    Output,
    Role,
    Run,
    exclusive,
    failure,
    require_one_call,
)
from rulelens.models.bundle import Bundle
from rulelens.models.keras.taps import Squashes, captured, named_layers, visiting
from rulelens.models.memory import remembered
from rulelens.models.shipping import blank_keras_object
from rulelens.models.side_inputs import main_input, matched, own_inputs, usual_names
from rulelens.runtime.foreign import reported_as

CONVOLUTION = re.compile(r"(Depthwise|Separable)?Conv[123]D(Transpose)?")
REGRESSION_LOSS = re.compile(r"mse|mae|mape|msle|huber(loss)?|logcosh|mean\w+error")
# A Rescaling layer with a factor below this, such as 1/255 or 1/127.5, expects raw pixels.
BYTE_FACTOR = 0.01
TERMINAL_STYLE = re.compile(r"\x1b\[\d+m")


class KerasBackend(Backend):
    def __init__(self, model: Any, device: str | None = None) -> None:
        if not model.built:
            raise ModelError("The Keras model is not built and has no weights. Train or load it.")
        _require_device(model, device)
        self._model = model
        self._layers = named_layers(model)
        self._embeds = any(_role(layer) == "embedding" for layer in self._layers.values())
        titles = getattr(model, "output_names", None) or ()
        self._titles = {str(place): title for place, title in enumerate(titles)}
        self._losses = _losses(model, self._titles)
        self._dtype = None
        self._inputs: dict[str, str] = {}
        if declared := getattr(model, "inputs", None):
            if any(value.dtype == "string" for value in declared):
                names = ", ".join(f"{value.name} ({value.dtype})" for value in declared)
                raise ModelError(f"The Keras model must take tensors of numbers, not: {names}.")
            self._inputs = {value.name: value.dtype for value in declared}
            main = declared[[*self._inputs].index(main_input([*self._inputs]))]
            others = [name for name in self._inputs if name != main.name]
            others = ["attention_mask" if name == "padding_mask" else name for name in others]
            self.other_inputs = usual_names(others, others)
            self.declared_inputs = own_inputs([*self._inputs])
            self.input_shape, self._dtype = tuple(main.shape[1:]), main.dtype
            # A Sequential model that was built by its first batch reports that batch's size.
            self.batch_size = None if isinstance(model, keras.Sequential) else main.shape[0]
        self.takes_bytes = self._dtype == "uint8" or any(
            isinstance(layer, keras.layers.Rescaling) and np.max(layer.scale) < BYTE_FACTOR
            for layer in self._layers.values()
        )

    @exclusive
    def __reduce__(self) -> tuple[Any, ...]:
        """Keras's own pickling finds only the classes that are registered where it is loaded."""
        parts = [self._model, *self._layers.values()]
        custom = {
            keras.saving.get_registered_name(thing): thing
            for thing in (*map(type, parts), *(vars(part).get("activation") for part in parts))
            if hasattr(thing, "__name__") and not str(thing.__module__).startswith("keras.")
        }
        with _model_file("cannot be sent to another process") as path:
            keras.saving.save_model(self._model, path)
            saved = path.read_bytes(), custom
        state = vars(self) | {"_model": saved, "_layers": [*self._layers]}
        return blank_keras_object, (__name__, type(self).__name__), state

    def __setstate__(self, state: dict[str, Any]) -> None:
        content, custom = state["_model"]
        with _model_file("cannot be rebuilt in this process") as path:
            path.write_bytes(content)
            # The bytes came in a pickle, which could have run any code already.
            model = keras.saving.load_model(path, custom, compile=False, safe_mode=False)
        # Keras numbers unnamed layers anew, so each gets the name that it had in its place.
        layers = dict(zip(state["_layers"], named_layers(model).values(), strict=True))
        vars(self).update(state, _model=model, _layers=layers)

    @exclusive
    def layers(self, inputs: np.ndarray) -> list[Layer]:
        found: dict[str, Layer] = {}

        def note(name: str, taken: Any, apply: Callable[[Any], Any]) -> Any:
            layer, calls = self._layers[name], found[name].calls + 1 if name in found else 1
            takes = _shape(taken, len(inputs))
            last = getattr(layer, "data_format", None) == "channels_last"
            found[name] = Layer(name, type(layer).__name__, _role(layer), takes, None, calls, last)
            result = apply(taken)
            found[name] = replace(found[name], gives=_shape(result, len(inputs)))
            return result

        with visiting(self._layers, note):
            self._call(inputs)
        return list(found.values())

    @remembered
    @exclusive
    def run(
        self, inputs: np.ndarray, cut: str | None = None, features: np.ndarray | None = None
    ) -> Run:
        if cut is not None and cut not in self._layers:
            raise ModelError(
                f"The Keras model has no layer named {cut!r}. Keras numbers unnamed layers anew "
                "each time they are built: name them, or load the model from a .keras file."
            )
        met = []

        def tap(name: str, taken: Any, apply: Callable[[Any], Any]) -> Any:
            met.append(taken)
            if features is not None:
                taken = keras.ops.convert_to_tensor(np.array(features), taken.dtype)
            return apply(taken)

        squashes = Squashes()
        tapped = {} if cut is None else {cut: self._layers[cut]}
        with squashes.listening(self._layers), visiting(tapped, tap):
            result = self._call(inputs)
        require_one_call(cut, len(met))
        outputs = {}
        for name, tensor in _named_tensors(result):
            loss = self._losses.get(name, self._losses.get(""))
            output = _as_trained(squashes.output(tensor), loss)
            outputs[name] = replace(output, title=self._titles.get(name, ""))
        return Run(outputs, captured(met[0]) if met and features is None else None)

    @remembered
    @exclusive
    def results(self, inputs: np.ndarray, names: Sequence[str]) -> dict[str, np.ndarray]:
        found = {}

        def record(name: str, taken: Any, apply: Callable[[Any], Any]) -> Any:
            result = apply(taken)
            if keras.ops.is_tensor(result):
                found[name] = captured(result)
            return result

        with visiting({name: self._layers[name] for name in names if name in self._layers}, record):
            self._call(inputs)
        return found

    def weights(self) -> Iterator[np.ndarray]:
        return (captured(keras.ops.convert_to_tensor(weight)) for weight in self._model.weights)

    def _call(self, inputs: np.ndarray | Bundle) -> Any:
        packed = self._several(inputs) if isinstance(inputs, Bundle) else self._single(inputs)
        try:
            with _evaluating():
                return self._model(packed, training=False)
        except Exception as error:
            raise failure(inputs, error, _cause(error)) from error

    def _several(self, bundle: Bundle) -> Any:
        def tensor(values: np.ndarray) -> Any:
            floats = values.dtype.kind == "f"
            return keras.ops.convert_to_tensor(values.astype(np.float32) if floats else values)

        bundle, declared = bundle.numbers(tensor), getattr(self._model, "_inputs_struct", None)
        if declared is None:
            return bundle.parts if bundle.convention.named else [*bundle.parts.values()]
        if isinstance(declared, dict):
            return dict(zip(declared, bundle.ordered([*declared]), strict=True))
        return keras.tree.pack_sequence_as(declared, bundle.ordered([*self._inputs]))

    def _single(self, inputs: np.ndarray) -> Any:
        ids = self._embeds and inputs.dtype.kind in "iu"
        dtype = self._dtype or ("int32" if ids else self._model.variable_dtype)
        batch = np.array(inputs, "float32" if "float16" in dtype else dtype, order="C")
        if batch.dtype.kind != "f" and not np.array_equal(batch, inputs):
            raise ModelError(f"The model takes {dtype}, which cannot hold these values.")
        return self._packed(keras.ops.convert_to_tensor(batch), self.sides(inputs))

    def _packed(self, tensor: Any, sides: Mapping[str, np.ndarray]) -> Any:
        """The inputs in the list or the dict in which they were declared."""
        declared = getattr(self._model, "_inputs_struct", None)
        if declared is None:
            return tensor
        if "attention_mask" in sides:
            sides = {"padding_mask": sides["attention_mask"], **sides}
        others = [name for name in self._inputs if name != main_input([*self._inputs])]
        found = matched(sides, others, others)
        tensors = [
            keras.ops.convert_to_tensor(found[name], dtype) if name in found else tensor
            for name, dtype in self._inputs.items()
        ]
        return keras.tree.pack_sequence_as(declared, tensors)


@contextmanager
def _model_file(fault: str) -> Iterator[Path]:
    remedy = "Make it survive model.save and load_model, or run without a cluster."
    with (
        reported_as(ModelError, f"The Keras model {fault}", remedy),
        tempfile.TemporaryDirectory() as folder,
        warnings.catch_warnings(action="ignore"),
    ):
        yield Path(folder, "model.keras")


@contextmanager
def _evaluating() -> Iterator[None]:
    with ExitStack() as stack:
        if keras.backend.backend() == "torch":
            import torch

            from rulelens.models.torch.settings import FULL_PRECISION

            stack.enter_context(torch.no_grad())
            if torch.cuda.is_available():
                stack.enter_context(FULL_PRECISION)
        yield


def _require_device(model: Any, device: str | None) -> None:
    if device is not None and model.weights:
        home = str(getattr(model.weights[0].value, "device", "cpu")).lower().replace("gpu", "cuda")
        if str(device).lower() not in home:
            raise OptionError(
                f"Device {device!r} cannot be used: a Keras model runs where Keras put it, "
                f"on {home}. Give no device."
            )


def _role(layer: Any) -> Role:
    if isinstance(layer, keras.layers.Dense | keras.layers.EinsumDense):
        return "linear"
    if isinstance(layer, keras.layers.Embedding):
        return "embedding"
    kinds = (kind.__name__ for kind in type(layer).__mro__)
    return "convolution" if any(map(CONVOLUTION.fullmatch, kinds)) else "other"


def _losses(model: Any, titles: Mapping[str, str]) -> dict[str, str]:
    """The loss of each output, by its key or place. The key of one for all outputs is empty."""
    loss = getattr(model, "loss", None)
    if not isinstance(loss, Mapping):
        loss = dict(enumerate(loss)) if isinstance(loss, list | tuple) else {"": loss}
    found = {}
    for key, one in loss.items():
        name = one if isinstance(one, str) else getattr(one, "__name__", type(one).__name__)
        found[str(key)] = name.lower().replace("_", "")
    return {place: found[title] for place, title in titles.items() if title in found} | found


def _as_trained(output: Output, loss: str | None) -> Output:
    """What its loss says of an output."""
    if loss and "categorical" in loss:
        return replace(output, kind="competing")
    if output.unsquashed or not loss:
        return output
    if REGRESSION_LOSS.fullmatch(loss):
        sign = f"it has a plain output, and its loss is {loss}"
        return replace(output, kind="quantity", sign=sign)
    return replace(output, kind="sigmoids") if loss.startswith("binary") else output


def _shape(value: Any, count: int) -> tuple[int, ...] | None:
    usable = keras.ops.is_tensor(value) and keras.backend.is_float_dtype(value.dtype)
    return tuple(value.shape[1:]) if usable and tuple(value.shape[:1]) == (count,) else None


def _named_tensors(result: Any) -> Iterator[tuple[str, Any]]:
    parts = result.items() if isinstance(result, Mapping) else enumerate(keras.tree.flatten(result))
    return ((str(name), part) for name, part in parts if keras.ops.is_tensor(part))


def _cause(error: Exception) -> str:
    """Keras opens its errors with the layer that it was calling, and colours the cause."""
    lines = TERMINAL_STYLE.sub("", str(error)).splitlines()
    told = [line for line in lines if not line.startswith("Exception encountered when calling")]
    return first_line(ValueError("\n".join(told))) if told else first_line(error)
