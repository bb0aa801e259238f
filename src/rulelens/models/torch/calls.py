"""Handing a PyTorch model its samples and their side inputs, the way its `forward` takes them."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.export import ExportedProgram

from rulelens.models.side_inputs import main_input, matched, usual_names


@dataclass(frozen=True)
class Signature:
    names: tuple[str, ...]
    required: tuple[str, ...] = ()
    by_position: int = 0
    """So many of the first arguments cannot be passed by name."""
    takes_any: bool = False

    @staticmethod
    def of(model: nn.Module, program: ExportedProgram | None) -> "Signature":
        if program is not None:
            names = tuple(map(str, program.graph_signature.user_inputs))
            return Signature(names, names, program.call_spec.in_spec.child(0).num_children)
        if schema := getattr(model.forward, "schema", None):
            arguments = schema.arguments[1:]
            required = (item.name for item in arguments if not item.has_default_value())
            return Signature(tuple(item.name for item in arguments), tuple(required))
        parameters = inspect.signature(model.forward).parameters.values()
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        kinds = [p.kind for p in parameters]
        takes_any = inspect.Parameter.VAR_KEYWORD in kinds
        if not named:
            by_position = int(inspect.Parameter.VAR_POSITIONAL in kinds)
            return Signature(("input_ids",), (), by_position, takes_any)
        return Signature(
            tuple(p.name for p in named),
            tuple(p.name for p in named if p.default is p.empty),
            # Hooks and decorators expect the samples where a plain call puts them.
            max(kinds.count(inspect.Parameter.POSITIONAL_ONLY), kinds[0] != named[0].KEYWORD_ONLY),
            takes_any,
        )

    @property
    def main(self) -> str:
        return main_input(self.required or self.names[:1])

    @property
    def others(self) -> dict[str, bool]:
        found = usual_names([name for name in self.names if name != self.main], self.required)
        passes_on = self.takes_any and "attention_mask" not in found
        return {"attention_mask": False, "token_type_ids": False} | found if passes_on else found

    def arguments(
        self, samples: Tensor, sides: Mapping[str, np.ndarray]
    ) -> tuple[list[Tensor], dict[str, Any]]:
        main = self.main
        found = matched(sides, [name for name in self.names if name != main], self.required)
        if self.takes_any and not found:  # A wrapper that passes on whatever it gets.
            found = dict(sides)
        values = {main: samples}
        values |= {name: torch.tensor(side, device=samples.device) for name, side in found.items()}
        return [values.pop(name) for name in self.names[: self.by_position]], values
