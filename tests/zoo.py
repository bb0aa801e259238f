"""Tiny models, each with one of the habits that break similar tools, and samples for them."""

import warnings
from functools import cache

import numpy as np
import torch
from torch import nn
from torch.nn import functional


def images(count=300, shape=(1, 8, 8), seed=0):
    rng = np.random.default_rng(seed)
    return (rng.random((count, *shape)) * rng.uniform(0.5, 1, (count, 1, 1, 1))).astype(np.float32)


def rows(count=400, width=5, seed=0):
    return np.random.default_rng(seed).normal(size=(count, width)).astype(np.float32)


def tokens(count=300, length=9, seed=0):
    return np.random.default_rng(seed).integers(1, 30, (count, length))


def scores_of(model, x):
    with torch.no_grad():
        return model(torch.tensor(x)).numpy()


def classes_of(model, x):
    return scores_of(model, x).argmax(1)


def balanced(build, x):
    """A seeded model whose last Linear is shifted and stretched so that every class occurs."""
    torch.manual_seed(0)
    model = build().eval()
    last = [module for module in model.modules() if isinstance(module, nn.Linear)][-1]
    seen = []
    with torch.no_grad(), last.register_forward_hook(lambda _, __, out: seen.append(out.clone())):
        model(torch.tensor(x))
        mean, std = seen[0].mean(0), seen[0].std(0)
        last.weight /= std[:, None]
        last.bias.copy_((last.bias - mean) / std)
    return model


def linear(weights, bias=None):
    """A model whose decisions can be worked out by hand."""
    weights = torch.tensor(weights, dtype=torch.float32)
    model = nn.Linear(*weights.shape[::-1])
    model.load_state_dict({"weight": weights, "bias": torch.tensor(bias or [0.0] * len(weights))})
    return model


def plain_cnn(classes=3):
    return nn.Sequential(
        nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.MaxPool2d(2),
        nn.Flatten(), nn.Dropout(0.5), nn.Linear(36, 8), nn.ReLU(inplace=True),
        nn.Linear(8, classes),
    )  # fmt: skip


@cache
def cnn():
    """Shared by many tests, none of which may change it."""
    return balanced(plain_cnn, images())


def mlp():
    return balanced(lambda: nn.Sequential(nn.Linear(5, 8), nn.Tanh(), nn.Linear(8, 3)), rows())


class Convolutional(nn.Module):
    def __init__(self, width=36, classes=3):
        super().__init__()
        self.conv = nn.Conv2d(1, 4, 3)
        self.relu = nn.ReLU(inplace=True)
        self.fc = nn.Linear(width, 8)
        self.out = nn.Linear(8, classes)

    def features(self, x):
        return functional.max_pool2d(functional.relu(self.conv(x)), 2).flatten(1)

    def forward(self, x):
        return self.out(torch.tanh(self.fc(self.features(x))))


class SharedRelu(Convolutional):
    def forward(self, x):
        pooled = functional.max_pool2d(self.relu(self.conv(x)), 2)
        return self.out(self.relu(self.fc(pooled.view(x.size(0), -1))))


class GlobalMax(Convolutional):
    def __init__(self):
        super().__init__(width=4)

    def features(self, x):
        return self.conv(x).amax((2, 3))


class Branching(Convolutional):
    def forward(self, x):
        return super().forward(x if x.sum() > 0 else -x)


class Functional(Convolutional):
    def forward(self, x):
        hidden = functional.linear(self.features(x), self.fc.weight, self.fc.bias)
        return self.out(torch.tanh(hidden))


class Squeezing(Convolutional):
    def features(self, x):
        return super().features(x).squeeze()


class Skipping(Convolutional):
    """Part of the image passes round `fc`."""

    def forward(self, x):
        return self.out(self.fc(self.features(x)) + x[:, 0, 0])


class Wrapped(Convolutional):
    def __init__(self, wrap, classes=3):
        super().__init__(classes=classes)
        self.wrap = wrap

    def forward(self, x):
        return self.wrap(super().forward(x))


class TextCnn(nn.Module):
    def __init__(self, padding=0):
        super().__init__()
        self.embedding = nn.Embedding(30, 6, padding_idx=0)
        self.convs = nn.ModuleList(nn.Conv1d(6, 4, width, padding=padding) for width in (1, 2, 3))
        self.out = nn.Linear(12, 2)

    def features(self, ids):
        words = self.embedding(ids).transpose(1, 2)
        return torch.cat([torch.tanh(conv(words)).amax(2) for conv in self.convs], 1)

    def forward(self, ids):
        return self.out(self.features(ids))


def save_onnx(model, x, path, fixed_batch=False):
    axes = None if fixed_batch else {"x": {0: "batch"}}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        example = (torch.tensor(x[:1]),)
        torch.onnx.export(model, example, path, input_names=["x"], dynamic_axes=axes, dynamo=False)
    return path


class Moving(nn.Module):
    """Takes channels-last images."""

    def forward(self, x):
        return x.permute(0, 3, 1, 2)
