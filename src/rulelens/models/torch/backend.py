"""PyTorch models, run as they are and left as they were."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import partial, wraps
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import torch
from torch import nn
from torch.export import ExportedProgram

from rulelens.errors import ModelError, OptionError, RulelensError, first_line
from rulelens.models.backend import (
    Backend,
    Layer,
    OutOfMemoryError,
    Output,
    Role,
    Run,
    exclusive,
    failure,
    require_one_call,
)
from rulelens.models.bundle import Bundle
from rulelens.models.memory import remembered
from rulelens.models.network import LARGEST_BATCH, same_scores
from rulelens.models.tasks import as_declared
from rulelens.models.torch.calls import Signature
from rulelens.models.torch.copies import copy_to, picklable
from rulelens.models.torch.settings import evaluating
from rulelens.models.torch.taps import Apply, Operations, Survey, Tap
from rulelens.runtime.foreign import to_numpy

TRIAL_SAMPLES = 3
# For a program that takes batches up to some size. Smaller ones are filled up to this.
BOUNDED_BATCH = 64
DYNAMIC_OPERATION = re.compile(r"quantized::\w+_dynamic")

Result = TypeVar("Result")
# Another order of sums moves results by about 1e-6. This stays well inside the proof of a cut.
ROUNDING = 2e-5


def _guarded(method: Callable[..., Result]) -> Callable[..., Result]:
    """One thread at a time. A model that fails only on a GPU that nobody asked for goes home."""

    @exclusive
    @wraps(method)
    @torch.inference_mode(False)
    def guarded(self: "TorchBackend", inputs: np.ndarray, *args: Any, **kwargs: Any) -> Result:
        try:
            return method(self, inputs, *args, **kwargs)
        except ModelError as error:
            can_shrink = isinstance(error, OutOfMemoryError) and len(inputs) > TRIAL_SAMPLES
            if self._wanted or self._device == self._home or (can_shrink and not self.batch_size):
                raise
        away = self._device, self._running
        self._move(self._home)
        try:
            return method(self, inputs, *args, **kwargs)
        except ModelError:
            self._device, self._running = away
            raise

    return guarded


@dataclass(frozen=True)
class Plan:
    """The quickest way to run a model that gives its own results. The default always works.

    It comes from comparing results and never from timing, so the same call repeats exactly.
    """

    watched: bool = True
    """Whether operations are watched for a final softmax or sigmoid, at a Python call for each."""
    channels_last: bool = False
    """Whether images lie in memory pixel by pixel. On a CPU, that about halves a CNN's time."""


class TorchBackend(Backend):
    def __init__(self, model: nn.Module | ExportedProgram, device: str | None = None) -> None:
        self._program = model if isinstance(model, ExportedProgram) else None
        model = _unwrapped(model.module() if isinstance(model, ExportedProgram) else model)
        if any(nn.parameter.is_lazy(tensor) for tensor in _tensors(model)):
            raise ModelError("The model has lazy layers without weights. Train or load it first.")
        self._model, self._wanted = model, device
        self._home = next(_tensors(model), torch.empty(0)).device
        try:
            self._move(_choose_device(device, self._home))
        except ModelError:
            if device:
                raise
            self._move(self._home)
        self._signature = Signature.of(model, self._program)
        self.other_inputs = self._signature.others
        self._dtype: torch.dtype | None = None
        self._hooked: set[str] | None = None
        self._plans: dict[tuple[tuple[int, ...], str | None], Plan] = {}
        self.batch_size = _exported_batch_size(model) or _quantised_batch_size(model)
        if hasattr(type(model), "staircase_edges"):
            self.steps = model.staircase_edges()  # type: ignore[operator]

    def __reduce__(self) -> tuple[Any, ...]:
        """With what it has found out. The other process chooses its own device, as this one did."""
        kept = ("_dtype", "_hooked", "_plans", "batch_size", "batch_axis", "side_inputs")
        found = {name: getattr(self, name) for name in kept}
        model = self._model if self._program is None else self._program
        if self._home.type != "cpu":
            model = copy_to(model, torch.device("cpu"))
        return TorchBackend, (picklable(model), self._wanted), found

    @torch.inference_mode(False)
    def _move(self, device: torch.device) -> None:
        running = self._model
        # Moving a model changes it, and so does running an embedding with max_norm.
        renormalises = any(getattr(module, "max_norm", None) for module in running.modules())
        if device != self._home or renormalises:
            try:
                moved = copy_to(running if self._program is None else self._program, device)
            except Exception as error:
                raise ModelError(
                    f"The model cannot be copied to {device}: {first_line(error)} "
                    "Move it there yourself, or pass the device that it is on."
                ) from error
            running = moved if self._program is None else moved.module()
        self._device, self._running = device, running

    @_guarded
    def layers(self, inputs: np.ndarray) -> list[Layer]:
        tensor = self._as_tensor(inputs)
        survey = Survey(self._running, inputs.shape[self.batch_axis])
        with survey.listening(), Operations(self._running, survey.operation):
            self._call(tensor, inputs)
        self._hooked = survey.hooked
        return list(survey.layers.values())

    @remembered
    @_guarded
    def run(
        self, inputs: np.ndarray, cut: str | None = None, features: np.ndarray | None = None
    ) -> Run:
        if cut is not None and self._hooked is None:
            self.layers(inputs)
        return self._planned(inputs, cut, features)

    def _planned(self, inputs: np.ndarray, cut: str | None, features: np.ndarray | None) -> Run:
        plan = Plan() if isinstance(inputs, Bundle) else self._plan(inputs, cut)
        if plan.channels_last:
            # A branch that the trial samples did not take may still need contiguous maps.
            with suppress(ModelError):
                return self._run(inputs, cut, features, plan)
        return self._run(inputs, cut, features, Plan(plan.watched))

    def _plan(self, inputs: np.ndarray, cut: str | None) -> Plan:
        key = inputs.take(0, self.batch_axis).shape, cut
        if key not in self._plans:
            trial = np.split(inputs, [self.batch_size or TRIAL_SAMPLES], self.batch_axis)[0]
            wanted = self._run(trial, cut, None, Plan())
            plan = Plan(watched=any(output.unsquashed for output in wanted.outputs.values()))
            with suppress(ModelError):  # As from a `view` of maps that are no longer contiguous.
                if self._suits_channels_last(trial):
                    quick = replace(plan, channels_last=True)
                    plan = quick if _same(self._run(trial, cut, None, quick), wanted) else plan
            self._plans[key] = plan
        return self._plans[key]

    def _suits_channels_last(self, inputs: np.ndarray) -> bool:
        """Whether the layout reaches a convolution. A model may move its input's axes first."""
        if inputs.ndim != 4 or self._device.type != "cpu" or self._dtype != torch.float32:
            return False
        tensor, reached = self._as_tensor(inputs, channels_last=True), []

        def operation(name: str, role: Role, taken: torch.Tensor, apply: Apply) -> torch.Tensor:
            if role == "convolution":
                reached.append(taken.ndim == 4 and taken.stride(1) == 1)
            return apply(taken)

        with Operations(self._running, operation):
            self._call(tensor, inputs)
        return any(reached[:1])

    def _run(
        self, inputs: np.ndarray, cut: str | None, features: np.ndarray | None, plan: Plan
    ) -> Run:
        tensor = self._as_tensor(inputs, plan.channels_last)
        tap = Tap(cut, features)
        by_operation = cut is not None and cut not in (self._hooked or ())
        operations = Operations(self._running, tap.operation if by_operation else None)
        with ExitStack() as stack:
            if cut is not None and not by_operation:
                module = self._running.get_submodule(cut)
                stack.enter_context(module.register_forward_pre_hook(tap.hook, with_kwargs=True))
            if by_operation or plan.watched:
                stack.enter_context(operations)
            result = self._call(tensor, inputs)
        require_one_call(cut, tap.calls)
        titles = {str(place): field for place, field in enumerate(getattr(result, "_fields", ()))}
        outputs = {}
        for name, values in named_tensors(result):
            logits = operations.unsquashed(values)
            found = to_numpy(values if logits is None else logits, copy=True)
            outputs[name] = Output(found, logits is not None, titles.get(name, ""))
            if logits is not None and operations.ends_in_sigmoid:
                outputs[name] = replace(outputs[name], kind="sigmoids")
            outputs[name] = as_declared(outputs[name], self._model)
        return Run(outputs, tap.captured)

    @remembered
    @_guarded
    def results(self, inputs: np.ndarray, names: Sequence[str]) -> dict[str, np.ndarray]:
        if self._hooked is None:
            self.layers(inputs)
        tensor, found = self._as_tensor(inputs), {}

        def note(name: str, module: Any, args: Any, result: Any) -> None:
            if name in names and isinstance(result, torch.Tensor):
                found[name] = to_numpy(result, copy=True)

        def operation(name: str, role: Role, taken: torch.Tensor, apply: Apply) -> torch.Tensor:
            note(name, None, None, result := apply(taken))
            return result

        with ExitStack() as stack:
            for name in set(names) & (self._hooked or set()):
                module = self._running.get_submodule(name)
                stack.enter_context(module.register_forward_hook(partial(note, name)))
            with Operations(self._running, operation):
                self._call(tensor, inputs)
        return found

    @remembered
    @_guarded
    def traced(self, inputs: np.ndarray, names: Sequence[str]) -> tuple[Run, dict[str, np.ndarray]]:
        if self._hooked is None:
            self.layers(inputs)
        if not set(names) <= (self._hooked or set()):
            return super().traced(inputs, names)
        found = {}

        def note(name: str, module: Any, args: Any, result: Any) -> None:
            found[name] = to_numpy(result, copy=True)

        with ExitStack() as stack:
            for name in names:
                module = self._running.get_submodule(name)
                stack.enter_context(module.register_forward_hook(partial(note, name)))
            return self._planned(inputs, None, None), found

    def weights(self) -> Iterator[np.ndarray]:
        for value in self._model.state_dict().values():
            if isinstance(value, torch.Tensor) and value.is_floating_point():
                yield to_numpy(value.to_dense(), copy=True)

    def _as_tensor(self, inputs: np.ndarray, channels_last: bool = False) -> torch.Tensor:
        """A copy, in the first type that the model runs on."""
        if isinstance(inputs, Bundle):  # Its parts are copied as they are handed over.
            return torch.empty(0)
        tensor = _copied(inputs, channels_last)
        if self._dtype is None:
            errors = []
            for dtype in self._likely_types(inputs):
                try:
                    self._call(tensor.to(dtype, copy=True), inputs)
                except ModelError as error:
                    errors.append(error)
                else:
                    self._dtype = dtype
                    break
            else:
                raise errors[0]
        if self._dtype == torch.int64 and not _is_whole(inputs):
            raise ModelError("The model takes whole numbers, such as token ids, but got fractions.")
        return tensor.to(self._dtype)

    def _part(self, values: np.ndarray) -> torch.Tensor:
        tensor = _copied(values, channels_last=False)
        return (tensor.to(self._floats) if tensor.is_floating_point() else tensor).to(self._device)

    @property
    def _floats(self) -> torch.dtype:
        floats = (tensor.dtype for tensor in _tensors(self._running) if tensor.is_floating_point())
        return next(floats, torch.float32)

    def _likely_types(self, inputs: np.ndarray) -> list[torch.dtype]:
        types = [self._floats, torch.float32]
        if _is_whole(inputs):
            tables = nn.Embedding | nn.EmbeddingBag
            embeds = any(isinstance(module, tables) for module in self._running.modules())
            types.insert(0 if embeds and inputs.dtype.kind in "iu" else 2, torch.int64)
        return list(dict.fromkeys(types))

    def _call(self, tensor: torch.Tensor, inputs: np.ndarray) -> Any:
        sides = self.sides(inputs)
        try:
            if isinstance(inputs, Bundle):
                with evaluating(self._running, self._device):
                    return inputs.numbers(self._part).passed_to(self._running)
            # The type comes first and the device last, because MPS takes no float64.
            args, kwargs = self._signature.arguments(tensor.to(self._device), sides)
            with evaluating(self._running, self._device):
                return self._running(*args, **kwargs)
        except RulelensError:
            raise
        except Exception as error:
            raise failure(inputs, error) from error


def _unwrapped(model: nn.Module) -> nn.Module:
    """The model inside `torch.compile` and the data-parallel wrappers, which get round hooks."""
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return _unwrapped(model.module)
    inner = getattr(model, "_orig_mod", None)
    return model if inner is None else _unwrapped(inner)


def _choose_device(wanted: str | None, home: torch.device) -> torch.device:
    if wanted is None:
        offered = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
        found = (torch.device(kind) for kind, available in offered.items() if available)
        return next(found, home) if home.type == "cpu" else home
    try:
        return torch.empty(0, device=wanted).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise OptionError(f"Device {wanted!r} cannot be used: {first_line(error)}") from error


def _exported_batch_size(model: nn.Module) -> int | None:
    """A program from `torch.export` keeps its example's batch size, or has a range for it."""
    graph = getattr(model, "graph", None) if not isinstance(model, torch.jit.ScriptModule) else None
    if isinstance(graph, torch.fx.Graph):
        for node in graph.find_nodes(op="placeholder"):
            if isinstance(example := node.meta.get("val"), torch.Tensor):
                if isinstance(size := example.shape[0], int):
                    return size
                allowed = getattr(model, "range_constraints", {}).get(size.node.expr)
                if allowed is not None and (allowed.lower > 2 or allowed.upper < LARGEST_BATCH):
                    return int(max(allowed.lower, min(allowed.upper, BOUNDED_BATCH)))
                break
    return None


def _quantised_batch_size(model: nn.Module) -> int | None:
    """Dynamic quantisation takes its scale from the whole batch, so each sample goes in alone."""
    if isinstance(model, torch.jit.ScriptModule):
        return 1 if DYNAMIC_OPERATION.search(str(model.inlined_graph)) else None
    return 1 if any("quantized.dynamic" in type(m).__module__ for m in model.modules()) else None


def named_tensors(result: Any, name: str = "") -> Iterator[tuple[str, torch.Tensor]]:
    """The tensors in a result, which may be a tuple, a dict, a dataclass or hold `logits`."""
    parts: Mapping[Any, Any] = {}
    if isinstance(result, torch.Tensor):
        yield name, result
    elif getattr(result, "logits", None) is not None:
        held = result._asdict() if hasattr(result, "_asdict") else getattr(result, "__dict__", {})
        # Beside logits, transformers may return every layer's states, which are slow to copy.
        parts = {key: part for key, part in held.items() if getattr(part, "ndim", 0) in (1, 2)}
        parts = {**parts, "logits": result.logits}
    elif isinstance(result, Mapping | tuple | list):
        parts = result if isinstance(result, Mapping) else dict(enumerate(result))
    elif is_dataclass(result):
        parts = {field.name: getattr(result, field.name) for field in fields(result)}
    for key, part in parts.items():
        yield from named_tensors(part, f"{name}.{key}".lstrip("."))


def _tensors(model: nn.Module) -> Iterator[torch.Tensor]:
    return chain(model.parameters(), model.buffers())


def _is_whole(values: np.ndarray) -> bool:
    return values.dtype.kind != "f" or bool((values == np.round(values)).all())


def _copied(inputs: np.ndarray, channels_last: bool) -> torch.Tensor:
    """A copy, since a model may write to its input. Layers pass its layout on to their results."""
    native = inputs.dtype.newbyteorder("=")
    if not channels_last:
        return torch.from_numpy(np.array(inputs, native, order="C"))
    # With one channel the bytes are the same, and only the strides tell PyTorch what is meant.
    pixels = np.empty((len(inputs), *inputs.shape[2:], inputs.shape[1]), native)
    pixels[:] = inputs.transpose(0, 2, 3, 1)
    return torch.from_numpy(pixels).permute(0, 3, 1, 2)


def _same(found: Run, wanted: Run) -> bool:
    if found.outputs.keys() != wanted.outputs.keys():
        return False
    pairs = [(found.outputs[name].values, own.values) for name, own in wanted.outputs.items()]
    if found.features is not None and wanted.features is not None:
        pairs.append((found.features, wanted.features))
    return all(same_scores(a.astype(float), b.astype(float), ROUNDING) for a, b in pairs)
