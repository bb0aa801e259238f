"""Fine-tuning a copy of a PyTorch model until it stops getting better on some other samples."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from rulelens.errors import ModelError, RulelensError, first_line
from rulelens.models.feeding import Feed
from rulelens.models.huggingface import with_head_last
from rulelens.models.torch.backend import named_tensors
from rulelens.models.torch.calls import Signature
from rulelens.models.torch.copies import copy_to
from rulelens.runtime.progress import task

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
        with (
            torch.inference_mode(False),
            torch.enable_grad(),
            _seeded(next(model.parameters()).device, seed),
            task("Fine-tuning a copy"),
        ):
            try:
                return self._best_copy(model)
            except RulelensError:
                raise
            except RuntimeError as error:
                raise ModelError(f"The model cannot be trained: {first_line(error)}") from error

    def _best_copy(self, original: nn.Module) -> nn.Module:
        trials = [_Run(original, rate) for rate in RATES]
        least, run = min(((self._round(run), run) for run in trials), key=lambda pair: pair[0])
        del trials
        best, waited = copy.deepcopy(run.model.state_dict()), 0
        for _ in range(MOST_ROUNDS):
            if (loss := self._round(run)) < least:
                least, best, waited = loss, copy.deepcopy(run.model.state_dict()), 0
            elif (waited := waited + 1) == PATIENCE * (FALLS + 1):
                break
            elif waited % PATIENCE == 0:
                run.optimiser.param_groups[0]["lr"] /= 3
        run.model.load_state_dict(best)
        run.model.zero_grad()
        for new, old in zip(run.model.parameters(), original.parameters(), strict=True):
            new.requires_grad_(old.requires_grad)
        return run.model.eval()

    def _round(self, run: "_Run") -> float:
        run.model.train()
        for part in run.model.modules():
            # A frozen batch norm would otherwise go on updating its statistics.
            if (own := list(part.parameters(recurse=False))) and not any(
                w.requires_grad for w in own
            ):
                part.training = False
        for _ in range(STEPS_IN_A_ROUND):
            run.optimiser.zero_grad()
            self._loss(run.model, self.batch()).backward()
            run.optimiser.step()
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
        scores = dict(named_tensors(result))[self.output].reshape(len(inputs), -1)
        if self.squashed and scores.min() >= 0:
            scores = torch.cat([1 - scores, scores], 1) if scores.shape[1] == 1 else scores
            scores = scores.clamp_min(1e-12).log()
        elif scores.shape[1] == 1:
            scores = torch.cat([torch.zeros_like(scores), scores], 1)
        return nn.functional.cross_entropy(scores, labels)


@contextmanager
def _seeded(device: torch.device, seed: int) -> Iterator[None]:
    """Only generators that are put back afterwards are seeded, unlike by `torch.manual_seed`."""
    devices = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(devices, device_type=device.type if devices else "cuda"):
        torch.default_generator.manual_seed(seed)
        if devices:
            state = torch.Generator(device).manual_seed(seed).get_state()
            torch.get_device_module(device).set_rng_state(state, device)
        yield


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
