"""Fine-tuning a copy of a PyTorch model until it stops getting better on some other samples."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from torch import nn

from rulelens.errors import ModelError, first_line
from rulelens.models.feeding import Feed
from rulelens.models.huggingface import with_head_last
from rulelens.models.torch.backend import named_tensors
from rulelens.models.torch.calls import Signature
from rulelens.models.torch.copies import copy_to
from rulelens.runtime.progress import task
from rulelens.training.descent import learning, step, stop_early

# No one rate suits both a small net and a pretrained one, so each is tried for a round.
RATES = (1e-4, 1e-3, 1e-2)
STEPS_IN_A_ROUND, MOST_ROUNDS = 50, 60
# After so many rounds without a gain the rate falls, and after so many falls the training ends.
PATIENCE, FALLS = 3, 2

Batch = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Tuner:
    batch: Callable[[], Batch]
    """Gives the next inputs for the model, with their labels."""
    judges: list[Batch]
    output: str
    """Which of the model's results holds the scores."""
    squashed: bool
    """Whether those are probabilities, or their logarithms."""
    feed: Feed | None
    """What goes into a model of texts with the ids, such as their attention mask."""

    def tuned(self, model: nn.Module, seed: int) -> nn.Module:
        with learning(seed, next(model.parameters()).device), task("Fine-tuning a copy"):
            try:
                return self._best_copy(model)
            except RuntimeError as error:
                raise ModelError(f"The model cannot be trained: {first_line(error)}") from error

    def _best_copy(self, original: nn.Module) -> nn.Module:
        trials = [_Run(original, rate) for rate in RATES]
        least, run = min(((self._round(run), run) for run in trials), key=lambda pair: pair[0])
        del trials

        def slow_down(waited: int) -> None:
            if waited % PATIENCE == 0:
                run.optimiser.param_groups[0]["lr"] /= 3

        losses = chain([least], (self._round(run) for _ in range(MOST_ROUNDS)))
        stop_early(run.model, losses, PATIENCE * (FALLS + 1), stalled=slow_down)
        for new, old in zip(run.model.parameters(), original.parameters(), strict=True):
            new.requires_grad_(old.requires_grad)
        return run.model.eval()

    def _round(self, run: "_Run") -> float:
        run.model.train()
        for part in run.model.modules():
            # A frozen batch norm would otherwise go on updating its statistics.
            own = [weight.requires_grad for weight in part.parameters(recurse=False)]
            if own and not any(own):
                part.training = False
        for _ in range(STEPS_IN_A_ROUND):
            step(run.optimiser, self._loss(run.model, self.batch()))
        with torch.no_grad():
            losses = [float(self._loss(run.model.eval(), batch)) for batch in self.judges]
        return float(np.nan_to_num(np.mean(losses), nan=np.inf))

    def _loss(self, model: nn.Module, batch: Batch) -> torch.Tensor:
        model, weight, feed = with_head_last(model), next(model.parameters()), self.feed
        given, sides = (feed.known(batch[0]), feed(batch[0])) if feed else (batch[0], {})
        inputs, labels = (
            torch.tensor(np.ascontiguousarray(part), device=weight.device)
            for part in (given, batch[1])
        )
        inputs = inputs.to(weight.dtype) if inputs.is_floating_point() else inputs
        args, kwargs = Signature.of(model, None).arguments(inputs, sides)
        result = model(*args, **kwargs)
        scores = dict(named_tensors(result))[self.output].reshape(len(labels), -1)
        if self.squashed and scores.min() >= 0:
            scores = torch.cat([1 - scores, scores], 1) if scores.shape[1] == 1 else scores
            scores = scores.clamp_min(1e-12).log()
        elif scores.shape[1] == 1:
            scores = torch.cat([torch.zeros_like(scores), scores], 1)
        return nn.functional.cross_entropy(scores, labels)


class _Run:
    def __init__(self, original: nn.Module, rate: float) -> None:
        # With gradients on, the weights of a TorchScript copy would lead back to the original's.
        with torch.no_grad():
            self.model = model = copy_to(original, next(original.parameters()).device)
        # Layers that the user has frozen stay so, unless that is all of them.
        free = [weight.requires_grad for weight in original.parameters()]
        for weight, own in zip(model.parameters(), free, strict=True):
            weight.requires_grad_(own or not any(free))
        self.optimiser = torch.optim.Adam([w for w in model.parameters() if w.requires_grad], rate)
