"""Ways to look inside a running Keras model.

Keras has no hooks, and a subclassed or nested model has no graph to cut. So a layer's `call` is
shadowed on the instance for the length of one batch, which works on every Keras backend.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import keras
import numpy as np

from rulelens.models.backend import Output
from rulelens.runtime import foreign

SQUASHING = (keras.activations.softmax, keras.activations.log_softmax, keras.activations.sigmoid)

Visitor = Callable[[str, Any, Callable[[Any], Any]], Any]
"""Takes a layer's name, its input, and the function that runs the layer on an input."""


def named_layers(model: Any) -> dict[str, Any]:
    """Every layer once, at any depth. One inside another is named as in `base/conv`."""
    found: dict[int, tuple[str, Any]] = {}

    def walk(parent: Any, prefix: str) -> None:
        inner = getattr(parent, "layers", None) or parent._flatten_layers(False, recursive=False)
        for layer in inner:
            if isinstance(layer, keras.Layer) and id(layer) not in found:
                found[id(layer)] = prefix + layer.name, layer
                walk(layer, f"{prefix}{layer.name}/")

    walk(model, "")
    named: dict[str, Any] = {}
    for name, layer in found.values():
        named[f"{name}_{len(named)}" if name in named else name] = layer
    return named


def captured(tensor: Any) -> np.ndarray:
    if keras.backend.standardize_dtype(tensor.dtype) in ("float16", "bfloat16"):
        tensor = keras.ops.cast(tensor, "float32")
    return foreign.to_numpy(tensor, copy=True)


@contextmanager
def visiting(layers: dict[str, Any], visit: Visitor) -> Iterator[None]:
    def call(name: str, own: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if args:
            return visit(name, args[0], lambda taken: own(taken, *args[1:], **kwargs))
        key = next(iter(kwargs))
        return visit(name, kwargs[key], lambda taken: own(**{**kwargs, key: taken}))

    with ExitStack() as stack:
        for name, layer in layers.items():
            method = "quantized_call" if getattr(layer, "quantization_mode", None) else "call"
            stack.enter_context(_shadowed(layer, method, partial(call, name)))
        yield


class Squashes:
    """Remembers what went into each softmax and sigmoid."""

    def __init__(self) -> None:
        self._seen: list[tuple[Any, Any, bool]] = []

    @contextmanager
    def listening(self, layers: dict[str, Any]) -> Iterator[None]:
        with ExitStack() as stack:
            for layer in layers.values():
                if vars(layer).get("activation") in SQUASHING:
                    stack.enter_context(_shadowed(layer, "activation", self._note))
                elif isinstance(layer, keras.layers.Softmax) and layer.axis in (-1, 1):
                    stack.enter_context(_shadowed(layer, "call", self._note))
            yield

    def output(self, tensor: Any) -> Output:
        values = captured(tensor)
        for logits, squashed, sigmoid in reversed(self._seen):
            # Compared by value, since a Flatten or a Reshape may follow.
            if np.prod(squashed.shape) == values.size and np.array_equal(
                captured(squashed).ravel(), values.ravel(), equal_nan=True
            ):
                values = captured(logits).reshape(values.shape)
                return Output(values, True, kind="sigmoids" if sigmoid else "")
        return Output(values)

    def _note(self, squash: Callable[..., Any], logits: Any, *args: Any, **kwargs: Any) -> Any:
        squashed = squash(logits, *args, **kwargs)
        if kwargs.get("mask") is None:
            self._seen.append((logits, squashed, squash is keras.activations.sigmoid))
        return squashed


@contextmanager
def _shadowed(layer: Any, name: str, wrapper: Callable[..., Any]) -> Iterator[None]:
    """The wrapper stands in for a function of the layer, and is given that function first."""
    own = vars(layer)
    before = {name: own[name]} if name in own else {}
    own[name] = partial(wrapper, getattr(layer, name))
    try:
        yield
    finally:
        del own[name]
        own.update(before)
