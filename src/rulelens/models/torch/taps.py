"""Ways to look inside a running PyTorch model.

A module is reached by a forward pre-hook. TorchScript refuses hooks, an exported program never
fires them, and `F.linear(x, self.weight)` has no module at all; those layers are reached through
the operation that uses their weight.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

from rulelens.models.backend import Layer, Role
from rulelens.runtime.foreign import to_numpy

# For each operation with a weight: its role, and where its input and its weight are passed.
WEIGHTED: dict[str, tuple[Role, int, int]] = {
    "convolution": ("convolution", 0, 1),
    "_convolution": ("convolution", 0, 1),
    "addmm": ("linear", 1, 2),
    "mm": ("linear", 0, 1),
    "embedding": ("embedding", 1, 0),
    "_embedding_bag": ("embedding", 1, 0),
    "_embedding_bag_forward_only": ("embedding", 1, 0),
}
SQUASHING = {"_softmax", "_log_softmax", "sigmoid"}
ROLES: dict[type, Role] = {
    nn.Linear: "linear",
    nn.modules.conv._ConvNd: "convolution",
    nn.Embedding: "embedding",
    nn.EmbeddingBag: "embedding",
}

Apply = Callable[[Tensor], Tensor]
Visitor = Callable[[str, Role, Tensor, Apply], Tensor]
"""Takes an operation's name, role and input, and the function that carries it out."""


class Operations(TorchDispatchMode):
    """Hands each weighted operation to a visitor, and remembers the last softmax or sigmoid."""

    def __init__(self, model: nn.Module, visit: Visitor | None = None) -> None:
        super().__init__()
        self._visit = visit
        self._count = 0
        self._squash: tuple[Any, Any, Tensor] | None = None
        self.ends_in_sigmoid = False
        self._model = model

    @cached_property
    def _names(self) -> dict[int, str]:
        return {
            tensor.data_ptr(): name.removesuffix(".weight")
            for name, tensor in chain(self._model.named_parameters(), self._model.named_buffers())
            if tensor.layout == torch.strided
        }

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Nothing is compiled here, and the default imports the compiler, which takes seconds.
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kind, kwargs = func.overloadpacket.__name__, kwargs or {}
        if kind in WEIGHTED and self._visit:
            role, at, weight = WEIGHTED[kind]
            self._count += 1
            name = self._names.get(args[weight].data_ptr(), f"{role}_{self._count}")
            before, after = args[:at], args[at + 1 :]
            return self._visit(name, role, args[at], lambda x: func(*before, x, *after, **kwargs))
        if torch.is_inference_mode_enabled():
            # A forward may turn this on, and then `linear` or `softmax` arrive in one piece.
            with self:
                if (result := func.decompose(*args, **kwargs)) is not NotImplemented:
                    return result
        result = func(*args, **kwargs)
        if kind in SQUASHING and args[0].shape[:1] != () and _acts_per_sample(args):
            self._squash = func, args, result
            self.ends_in_sigmoid = kind == "sigmoid"
        return result

    def unsquashed(self, output: Tensor) -> Tensor | None:
        """What went into the softmax or sigmoid that made this output, if one did."""
        if self._squash is None:
            return None
        squash, args, squashed = self._squash
        same = output.data_ptr() == squashed.data_ptr() and output.numel() == squashed.numel()
        # Either end may have been changed in place since.
        if same and output.is_contiguous() and squash(*args).allclose(squashed, equal_nan=True):
            return args[0].reshape(output.shape)
        return None


class Tap:
    """Captures what one layer takes, or puts other features in its place."""

    def __init__(self, name: str | None, features: np.ndarray | None) -> None:
        self._name = name
        self._features = features
        self.captured: np.ndarray | None = None
        self.calls = 0

    def hook(self, module: nn.Module, args: Any, kwargs: Any) -> tuple[Any, Any]:
        if args:
            return (self._swap(args[0]), *args[1:]), kwargs
        key = next(iter(kwargs))
        return args, {**kwargs, key: self._swap(kwargs[key])}

    def operation(self, name: str, role: Role, taken: Tensor, apply: Apply) -> Tensor:
        return apply(self._swap(taken) if name == self._name else taken)

    def _swap(self, taken: Tensor) -> Tensor:
        self.calls += 1
        if self._features is not None:
            features = torch.from_numpy(np.array(self._features, order="C"))
            return features.to(taken.device, taken.dtype)
        self.captured = to_numpy(taken, copy=True)
        return taken


class Survey:
    """Lists the layers of a model as one batch goes through it."""

    def __init__(self, model: nn.Module, batch_size: int) -> None:
        self._model = model
        self._batch_size = batch_size
        self._running: list[str] = []
        self.layers: dict[str, Layer] = {}
        self.hooked: set[str] = set()

    @contextmanager
    def listening(self) -> Iterator[None]:
        with ExitStack() as hooks:
            for name, module in self._model.named_modules():
                if name and not isinstance(module, torch.jit.ScriptModule):
                    enter, leave = partial(self._enter, name), partial(self._leave, name)
                    hooks.enter_context(module.register_forward_pre_hook(enter, with_kwargs=True))
                    hooks.enter_context(module.register_forward_hook(leave))
            yield

    def operation(self, name: str, role: Role, taken: Tensor, apply: Apply) -> Tensor:
        result = apply(taken)
        inside = self.layers[self._running[-1]] if self._running else None
        if inside and (inside.name == name or inside.role != "other"):
            self.layers[inside.name] = replace(inside, role=role)
        elif name not in self.hooked:
            self._note(Layer(name, role, role, self._shape(taken), self._shape(result)))
        return result

    def _enter(self, name: str, module: nn.Module, args: Any, kwargs: Any) -> None:
        roles = (role for kind, role in ROLES.items() if isinstance(module, kind))
        role: Role = next(roles, "other")
        taken = next(chain(args, kwargs.values()), None)
        self._note(Layer(name, type(module).__name__, role, self._shape(taken)))
        self._running.append(name)
        self.hooked.add(name)

    def _leave(self, name: str, module: nn.Module, args: Any, result: Any) -> None:
        self._running.pop()
        self.layers[name] = replace(self.layers[name], gives=self._shape(result))

    def _note(self, layer: Layer) -> None:
        earlier = self.layers.get(layer.name)
        self.layers[layer.name] = replace(layer, calls=earlier.calls + 1) if earlier else layer

    def _shape(self, value: Any) -> tuple[int, ...] | None:
        usable = isinstance(value, Tensor) and value.is_floating_point() and not value.is_nested
        if usable and value.shape[:1] == (self._batch_size,):
            return tuple(value.shape[1:])
        return None


def _acts_per_sample(args: Any) -> bool:
    """False for a softmax across the batch, whose input would give other classes than it does."""
    return len(args) == 1 or args[1] % args[0].ndim != 0
