"""DIMLP: a perceptron whose first layer is one-to-one, and is run with a staircase."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from rulelens.training.preparing import Standardise

# The staircase spans the sigmoid from minus this to plus this, as in the image paper.
REACH = 5.0
# Where a weight is all but zero, its edges are out of any data's reach. They stay finite.
FARTHEST = 1e30


class Dimlps(nn.Module):
    """Several DIMLPs side by side. Gives scores as (samples, members, classes).

    Each tensor has the members along its first axis, so that one product runs them all.
    """

    def __init__(self, widths: list[int], members: int, stairs: int) -> None:
        super().__init__()
        self.stairs = stairs
        self.weight = nn.Parameter(torch.ones(members, 1, widths[0]))
        self.bias = nn.Parameter(torch.zeros(members, 1, widths[0]))
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList()
        for takes, gives in pairwise(widths):
            bound = 4 * (3 / (takes + gives)) ** 0.5
            self.weights.append(torch.empty(members, takes, gives).uniform_(-bound, bound))
            self.biases.append(torch.zeros(members, 1, gives))

    def forward(self, rows: Tensor) -> Tensor:
        sums = torch.addcmul(self.bias, rows, self.weight)
        if not self.training:
            sums = self._staircase(sums)
        for weight, bias in zip(self.weights, self.biases, strict=True):
            # Taking a half from the sigmoid only shifts the next bias, and speeds up learning.
            sums = torch.baddbmm(bias, sums.sigmoid() - 0.5, weight)
        return sums.transpose(0, 1)

    def edges(self) -> Tensor:
        """For each input, the (knot - bias) / weight of every knot of every member."""
        knots = torch.linspace(-REACH, REACH, self.stairs + 1, dtype=torch.float64)[1:-1, None]
        weight, bias = self.weight.detach().cpu(), self.bias.detach().cpu()
        return ((knots - bias) / weight).flatten(0, 1).T

    def _staircase(self, sums: Tensor) -> Tensor:
        """The middle of each value's stair. Its foot would pull all inputs the same way."""
        step = 2 * REACH / self.stairs
        stair = sums.add_(REACH).div_(step).floor_().clamp_(0, self.stairs - 1)
        return stair.mul_(step).add_(step / 2 - REACH)


class Snap(nn.Module):
    """Moves each input to the middle between its two nearest edges, which changes no stair.

    Without it, rounding would decide the stair of a value near an edge, and a negative weight
    would put a value on an edge in the stair below. With it, `input >= edge` alone decides.
    """

    edges: Tensor
    middles: Tensor
    coded: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in ("edges", "middles", "coded"):
            self.register_buffer(name, torch.empty(0), persistent=False)

    def follow(self, dimlps: Dimlps, standardise: Standardise) -> None:
        """Take the edges from the present weights, and put them in the user's units."""
        spec, device = standardise.spec, dimlps.weight.device
        mean, deviation = (
            tensor.cpu().expand(spec.shape).reshape(-1, 1)
            for tensor in (standardise.mean, standardise.deviation)
        )
        edges = dimlps.edges()[: spec.size] * deviation + mean
        edges = edges.nan_to_num().clamp(-FARTHEST, FARTHEST).sort().values
        coded = torch.zeros(spec.size, dtype=torch.bool)
        coded[list(spec.categories)] = True
        edges[coded] = torch.arange(edges.shape[1], dtype=edges.dtype) + 0.5
        margin = edges.abs().amax(1, keepdim=True) + deviation
        bounds = torch.cat([edges[:, :1] - margin, edges, edges[:, -1:] + margin], 1)
        self.edges = edges.float().contiguous().to(device)
        self.middles = ((bounds[:, 1:] + bounds[:, :-1]) / 2).float().to(device)
        self.coded = coded.to(device)

    def forward(self, samples: Tensor) -> Tensor:
        if self.training:
            return samples
        rows = samples.flatten(1)
        stairs = torch.searchsorted(self.edges, rows.T.contiguous(), right=True)
        moved = self.middles.gather(1, stairs).T
        return torch.where(self.coded | rows.isnan(), rows, moved).reshape(samples.shape)


class Vote(nn.Module):
    """The logarithm of the members' mean probabilities."""

    def forward(self, scores: Tensor) -> Tensor:
        members = scores.new_tensor(scores.shape[1])
        return scores.log_softmax(2).logsumexp(1) - members.log()
