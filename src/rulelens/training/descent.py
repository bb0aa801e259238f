"""Gradient descent with early stopping, for a new network or for a copy of the user's."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

CPU = torch.device("cpu")


@contextmanager
def learning(seed: int, device: torch.device = CPU) -> Iterator[None]:
    """Gradients on, and seeded random numbers. The caller's are put back afterwards.

    `torch.manual_seed` would also seed the generators of other devices, which are not put back.
    """
    devices = [] if device.type == "cpu" else [device]
    forked = torch.random.fork_rng(devices, device_type=device.type if devices else "cuda")
    with forked, torch.inference_mode(False), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        if devices:
            state = torch.Generator(device).manual_seed(seed).get_state()
            torch.get_device_module(device).set_rng_state(state, device)
        yield


def step(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


def stop_early(
    model: nn.Module, errors: Iterable[float], patience: int, least_gain: float = 0,
    stalled: Callable[[int], None] = lambda _: None,
) -> int:  # fmt: skip
    """Leave the model with the weights of its best round, and return the number of rounds.

    `errors` trains the model for a round before it gives each. `stalled` is told how many rounds
    in a row have brought no gain, and may lower the learning rate.
    """
    best, least, best_round = model.state_dict(), math.inf, 0
    for rounds, error in enumerate(errors, 1):
        if rounds == 1 or error < least - least_gain:
            best, least, best_round = copy.deepcopy(model.state_dict()), error, rounds
        elif rounds - best_round >= patience:
            break
        else:
            stalled(rounds - best_round)
    model.load_state_dict(best)
    model.zero_grad()
    return rounds
