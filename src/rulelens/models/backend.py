"""The little that a framework must offer. Everything else about a network is built on it."""

import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, Literal, TypeVar, cast
from weakref import finalize

import numpy as np

from rulelens.errors import ModelError, first_line
from rulelens.models.memory import Memory
from rulelens.models.side_inputs import SideInputs

INPUT = "input"
"""The cut in front of the first layer."""

# As PyTorch, ONNX Runtime, TensorFlow and JAX put it.
NO_MEMORY = re.compile(r"out of memory|(failed to|can't) allocate|resource.?exhausted", re.I)

Method = TypeVar("Method", bound=Callable[..., Any])
# Kept by model, which several backends may share, and outside all that is pickled.
_LOCKS: dict[int, Any] = {}
Role = Literal["convolution", "embedding", "linear", "other"]


@dataclass(frozen=True)
class Layer:
    """A place where the model might be cut. Shapes leave out the batch axis."""

    name: str
    kind: str
    role: Role = "other"
    takes: tuple[int, ...] | None = None
    """None unless the layer takes floats with one row per sample."""
    gives: tuple[int, ...] | None = None
    calls: int = 1
    channels_last: bool = False
    """Whether a convolution has its channels on the last axis, as in Keras."""

    @property
    def dense(self) -> bool:
        """Whether it maps each sample to one vector. Some VGGs do so with convolutions."""
        if self.role not in ("linear", "convolution") or not self.gives:
            return False
        return int(np.prod(self.gives)) == max(self.gives)


@dataclass(frozen=True)
class Output:
    """One of the model's results, from before its final softmax or sigmoid if `unsquashed`."""

    values: np.ndarray
    unsquashed: bool = False
    title: str = ""
    """The model's own name for an output that a run gives by its place."""
    kind: Literal["", "sigmoids", "labels", "marks", "competing", "quantity", "regressor"] = ""
    """What the model shows of its purpose. `sigmoids` are scores of which several can be high, and
    `labels` are known to be those of a multi-label model; `marks` are above zero where it has
    decided for a label. `competing` ones were trained to choose one class. A `quantity` was trained
    towards a target, but may yet be a probability; that of a `regressor` cannot."""
    sign: str = ""
    """What shows that it is no classifier's."""


@dataclass(frozen=True)
class Label(Output):
    """The class that the model itself chose for each sample, as a place in `classes`."""

    classes: tuple[Any, ...] = ()

    @property
    def names(self) -> tuple[Any, ...]:
        return () if self.classes == tuple(range(len(self.classes))) else self.classes


class OutOfMemoryError(ModelError):
    """A failure that a smaller batch may not meet."""


def failure(inputs: Any, error: Exception, cause: str | None = None) -> ModelError:
    """What to raise for an error inside the model."""
    cause = cause or first_line(error)
    if isinstance(error, MemoryError) or NO_MEMORY.search(f"{type(error).__name__} {error}"):
        return OutOfMemoryError(f"The model runs out of memory: {cause} Try another device.")
    return ModelError(f"The model fails on samples of shape {inputs.shape[1:]}: {cause}")


@dataclass(frozen=True)
class Run:
    outputs: dict[str, Output]
    features: np.ndarray | None = None


class Backend(ABC):
    """A model in some framework. Its methods raise `ModelError` when the model fails.

    A batch is an array, or a `Bundle` for a model with several inputs.
    Several threads may call one backend, and a pickled one gives the same results elsewhere.
    """

    batch_values: int | None = None
    """The values in a batch of rows, where more than usual pay."""
    batch_size: int | None = None
    """The only batch size that the model takes, if it is fixed."""
    batch_axis: int = 0
    """Where the samples lie in the batches that it is given. Recurrent layers put steps first."""
    input_shape: tuple[int | None, ...] | None = None
    """The shape of one sample, if the model declares it."""
    takes_bytes: bool = False
    classes: Sequence[Any] = ()
    """What the model itself calls its classes, in the order of its scores, if it says."""
    tolerance: float = 0.02
    """How far the same model's scores may differ elsewhere: devices and half precision round."""
    rounding: float = 1e-4
    """How far its scores may move here when a layer's input is read out and put back."""
    steps: tuple[str, np.ndarray] | None = None
    """The cut and the edges of the model's own staircase, if it has one: a row of edges for all
    features, or one for each. A PyTorch model gives both from a method `staircase_edges()`."""
    other_inputs: Mapping[str, bool] = {}
    """Its inputs beside the samples, by their usual names, and whether each is required."""
    declared_inputs: tuple[str, ...] = ()
    """The names of the inputs in its graph, if it has one, without the likes of a mask."""
    side_inputs: SideInputs | None = None
    """Set before the first run, and picklable. The model gets those that it has inputs for."""
    memory: Memory | None = None
    """Results that it shares with other backends of the same model."""

    def sides(self, inputs: np.ndarray) -> Mapping[str, np.ndarray]:
        return self.side_inputs(inputs) if self.side_inputs else {}

    @abstractmethod
    def layers(self, inputs: np.ndarray) -> list[Layer]:
        """The layers in the order in which they run on this batch."""

    @abstractmethod
    def run(
        self, inputs: np.ndarray, cut: str | None = None, features: np.ndarray | None = None
    ) -> Run:
        """Run one batch, and capture what layer `cut` takes, or put `features` in its place."""

    def try_on(self, inputs: Any) -> None:
        """Raise if the model fails on a batch, whatever it would answer."""
        self.run(inputs)

    def results(self, inputs: np.ndarray, names: Sequence[str]) -> dict[str, np.ndarray]:
        """What the named layers give on one batch, to find where in an image or text a feature is.

        A layer that cannot be reached is left out. One that runs twice gives its last result.
        """
        return {}

    def traced(self, inputs: np.ndarray, names: Sequence[str]) -> tuple[Run, dict[str, np.ndarray]]:
        """Both `run` and `results`; from one pass, where the framework can."""
        return self.run(inputs), self.results(inputs, names)

    @abstractmethod
    def weights(self) -> Iterator[np.ndarray]:
        """The learned values, in a fixed order."""


def exclusive(method: Method) -> Method:
    """One batch at a time through a backend's `_model`, whose hooks and modes reach all threads."""

    @wraps(method)
    def locked(self: Any, *args: Any, **kwargs: Any) -> Any:
        # By identity: a model that is a dataclass may have no hash. `setdefault` is atomic.
        key, new = id(self._model), threading.RLock()
        if (lock := _LOCKS.setdefault(key, new)) is new:
            finalize(self._model, _LOCKS.pop, key)
        with lock:
            return method(self, *args, **kwargs)

    return cast(Method, locked)


def require_one_call(cut: str | None, calls: int) -> None:
    if cut is not None and calls != 1:
        raise ModelError(
            f"Layer {cut!r} ran {calls} times on one batch, so it cannot be the cut. "
            "Choose a layer that always runs once."
        )
