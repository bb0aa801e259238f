"""PyTorch models, run as they are and left as they were."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.export import ExportedProgram

from rulelens.errors import ModelError, OptionError, RulelensError, first_line
from rulelens.networks.backend import Backend, Layer, Output, Run
from rulelens.networks.locks import exclusive
from rulelens.networks.pytorch_calls import Signature
from rulelens.networks.pytorch_copies import picklable
from rulelens.networks.pytorch_plans import FirstConvolution, Plan, choose_plan, copied
from rulelens.networks.pytorch_taps import Operations, Recorder, Survey, Tap, to_numpy
from rulelens.networks.tasks import SigmoidOutput, require_declared_classifier

TRIAL_SAMPLES = 3


class TorchBackend(Backend):
    def __init__(self, model: nn.Module | ExportedProgram, device: str | None = None) -> None:
        self._program = model if isinstance(model, ExportedProgram) else None
        model = _unwrapped(model.module() if isinstance(model, ExportedProgram) else model)
        require_declared_classifier(model)
        if any(nn.parameter.is_lazy(tensor) for tensor in _tensors(model)):
            raise ModelError("The model has lazy layers without weights. Train or load it first.")
        home = next(_tensors(model), torch.empty(0)).device
        self._original = model
        self._device = _choose_device(device, home)
        # Moving a model changes it, and so does running an embedding with max_norm.
        renormalises = any(getattr(module, "max_norm", None) for module in model.modules())
        if self._device != home or renormalises:
            model = _copy_to(model, self._device)
        self._model = model
        self._signature = Signature.of(model, self._program)
        self._dtype: torch.dtype | None = None
        self._hooked: set[str] | None = None
        self._plans: dict[tuple[tuple[int, ...], str | None], Plan] = {}
        self.batch_size = _exported_batch_size(model)
        if hasattr(type(model), "staircase_edges"):
            self.steps = model.staircase_edges()  # type: ignore[operator]

    def __reduce__(self) -> tuple[Any, ...]:
        """With what it has found out, so that the copy runs the model in just the same way."""
        kept = ("_dtype", "_hooked", "_plans", "batch_size", "side_inputs")
        found = {name: getattr(self, name) for name in kept}
        model = self._original if self._program is None else self._program
        return TorchBackend, (picklable(model), str(self._device)), found

    @exclusive
    def layers(self, inputs: np.ndarray) -> list[Layer]:
        tensor = self._as_tensor(inputs)
        survey = Survey(self._model, len(inputs))
        with survey.listening(), Operations(self._model, survey.operation):
            self._call(tensor, inputs)
        self._hooked = survey.hooked
        return list(survey.layers.values())

    @exclusive
    def run(
        self, inputs: np.ndarray, cut: str | None = None, features: np.ndarray | None = None
    ) -> Run:
        if cut is not None and self._hooked is None:
            self.layers(inputs)
        plan = self._plan(inputs, cut)
        if plan.channels_last:
            # A branch that the trial samples did not take may still need contiguous maps.
            with suppress(ModelError):
                return self._run(inputs, cut, features, plan)
        return self._run(inputs, cut, features, Plan(plan.watched))

    def _plan(self, inputs: np.ndarray, cut: str | None) -> Plan:
        key = inputs.shape[1:], cut
        if key not in self._plans:
            trial = inputs[: self.batch_size or TRIAL_SAMPLES]
            self._plans[key] = choose_plan(
                partial(self._run, trial, cut, None), partial(self._suits_channels_last, trial)
            )
        return self._plans[key]

    def _suits_channels_last(self, inputs: np.ndarray) -> bool:
        if inputs.ndim != 4 or self._device.type != "cpu" or self._dtype != torch.float32:
            return False
        first = FirstConvolution()
        tensor = self._as_tensor(inputs, channels_last=True)
        with Operations(self._model, first.operation):
            self._call(tensor, inputs)
        return bool(first.channels_last)

    def _run(
        self, inputs: np.ndarray, cut: str | None, features: np.ndarray | None, plan: Plan
    ) -> Run:
        tensor = self._as_tensor(inputs, plan.channels_last)
        tap = Tap(cut, features)
        by_operation = cut is not None and cut not in (self._hooked or ())
        operations = Operations(self._model, tap.operation if by_operation else None)
        with ExitStack() as stack:
            if cut is not None and not by_operation:
                module = self._model.get_submodule(cut)
                stack.enter_context(module.register_forward_pre_hook(tap.hook, with_kwargs=True))
            if by_operation or plan.watched:
                stack.enter_context(operations)
            result = self._call(tensor, inputs)
        if cut is not None and tap.calls != 1:
            raise ModelError(
                f"Layer {cut!r} ran {tap.calls} times on one batch, so it cannot be the cut. "
                "Choose a layer that always runs once."
            )
        outputs = {}
        for name, values in named_tensors(result):
            logits = operations.unsquashed(values)
            if logits is None:
                outputs[name] = Output(to_numpy(values))
            else:
                kind = SigmoidOutput if operations.ends_in_sigmoid else Output
                outputs[name] = kind(to_numpy(logits), unsquashed=True)
        return Run(outputs, tap.captured)

    @exclusive
    def results(self, inputs: np.ndarray, names: Sequence[str]) -> dict[str, np.ndarray]:
        if self._hooked is None:
            self.layers(inputs)
        tensor, recorder = self._as_tensor(inputs), Recorder(names)
        with ExitStack() as stack:
            for name in set(names) & (self._hooked or set()):
                hook = partial(recorder.hook, name)
                stack.enter_context(self._model.get_submodule(name).register_forward_hook(hook))
            stack.enter_context(Operations(self._model, recorder.operation))
            self._call(tensor, inputs)
        return recorder.results

    def weights(self) -> Iterator[np.ndarray]:
        for value in self._original.state_dict().values():
            if isinstance(value, torch.Tensor) and value.is_floating_point():
                yield to_numpy(value.to_dense())

    def _as_tensor(self, inputs: np.ndarray, channels_last: bool = False) -> torch.Tensor:
        """A copy, in the first type that the model runs on."""
        tensor = copied(inputs, channels_last).to(self._device)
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

    def _likely_types(self, inputs: np.ndarray) -> list[torch.dtype]:
        floats = (tensor.dtype for tensor in _tensors(self._model) if tensor.is_floating_point())
        types = [next(floats, torch.float32), torch.float32]
        if _is_whole(inputs):
            embeds = any(
                isinstance(m, nn.Embedding | nn.EmbeddingBag) for m in self._model.modules()
            )
            types.insert(0 if embeds and inputs.dtype.kind in "iu" else 2, torch.int64)
        return list(dict.fromkeys(types))

    def _call(self, tensor: torch.Tensor, inputs: np.ndarray) -> Any:
        args, kwargs = self._signature.arguments(tensor, self.sides(inputs))
        try:
            with _evaluating(self._model, self._device):
                return self._model(*args, **kwargs)
        except RulelensError:
            raise
        except Exception as error:
            raise ModelError(
                f"The model fails on samples of shape {tuple(tensor.shape[1:])}: "
                f"{first_line(error)}"
            ) from error


@contextmanager
def _evaluating(model: nn.Module, device: torch.device) -> Iterator[None]:
    # Flags are set one by one: `eval()` cannot restore a mixture of modes, may be overridden to
    # change weights, and raises on exported programs.
    training = [module for module in model.modules() if getattr(module, "training", False)]
    with ExitStack() as stack:
        for module in training:
            stack.callback(setattr, module, "training", True)
            module.training = False
        stack.enter_context(torch.no_grad())
        # Fused TorchScript kernels would hide the operations that a cut taps.
        stack.enter_context(torch.jit.optimized_execution(False))
        if device.type == "cuda":
            # TF32 moves features by far more than the clearance around a threshold.
            exact = torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
            stack.enter_context(exact)
        yield


def _unwrapped(model: nn.Module) -> nn.Module:
    """The model inside `torch.compile` and the data-parallel wrappers, which get round hooks."""
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return _unwrapped(model.module)
    inner = getattr(model, "_orig_mod", None)
    return model if inner is None else _unwrapped(inner)


def _choose_device(wanted: str | None, home: torch.device) -> torch.device:
    if wanted is None:
        if home.type != "cpu" or not torch.cuda.is_available():
            return home
        wanted = "cuda"
    try:
        return torch.empty(0, device=wanted).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise OptionError(f"Device {wanted!r} cannot be used: {first_line(error)}") from error


def _copy_to(model: nn.Module, device: torch.device) -> nn.Module:
    try:
        return copy.deepcopy(model).to(device)
    except Exception as error:
        raise ModelError(
            f"The model cannot be copied to {device}: {first_line(error)} "
            "Move it there yourself, or pass the device that it is on."
        ) from error


def _exported_batch_size(model: nn.Module) -> int | None:
    """A program from `torch.export` keeps its example's batch size unless told otherwise."""
    graph = getattr(model, "graph", None) if not isinstance(model, torch.jit.ScriptModule) else None
    if isinstance(graph, torch.fx.Graph):
        for node in graph.find_nodes(op="placeholder"):
            example = node.meta.get("val")
            if isinstance(example, torch.Tensor) and isinstance(example.shape[0], int):
                return example.shape[0]
    return None


def named_tensors(result: Any, name: str = "") -> Iterator[tuple[str, torch.Tensor]]:
    """The tensors in a result, which may be a tuple, a dict or an object with `logits`."""
    if isinstance(result, torch.Tensor):
        yield name, result
    elif hasattr(result, "logits"):
        yield from named_tensors(result.logits, "logits")
    elif isinstance(result, Mapping | tuple | list):
        for key, part in result.items() if isinstance(result, Mapping) else enumerate(result):
            yield from named_tensors(part, f"{name}.{key}".lstrip("."))


def _tensors(model: nn.Module) -> Iterator[torch.Tensor]:
    return chain(model.parameters(), model.buffers())


def _is_whole(values: np.ndarray) -> bool:
    return values.dtype.kind != "f" or bool((values == np.round(values)).all())
