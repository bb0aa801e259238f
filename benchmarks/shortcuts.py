"""Plant a shortcut, train a network on it, and try the audit and the repair.

    RULELENS_DATA=data python benchmarks/shortcuts.py [KIND ...] [--seeds 0 1] [--strengths 0.98]

Each run plants a mark that stays or moves, a tint or a texture in MNIST digits; a word in film
reviews; or a leaking column in the thyroid table. Each kind has three variants and two strengths.
The strength is how often the shortcut goes with the class.
"""

import argparse
import itertools
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import nn

import rulelens

STRENGTHS, PLACES = (0.8, 0.98), range(3)
# A network has learned the shortcut if reversing it costs this much more than it costs a clean one.
LEARNED = 0.1


class Kind(ABC):
    """A data set of two or more classes, in which a shortcut can speak for class 1."""

    x: np.ndarray
    y: np.ndarray
    epochs: int
    vocabulary: list[str] | None = None

    @abstractmethod
    def network(self) -> nn.Module: ...
    @abstractmethod
    def plant(self, x: np.ndarray, marked: np.ndarray, place: int, rng) -> np.ndarray: ...
    @abstractmethod
    def is_planted(self, cue, place: int) -> bool: ...


class Images(Kind):
    epochs = 6
    CORNERS = ((1, 1), (24, 12), (13, 23))

    def __init__(self, data: Path) -> None:
        files = (data / f"mnist/train-{part}-ubyte.gz" for part in ("images-idx3", "labels-idx1"))
        x, y = (rulelens.read(file).inputs for file in files)
        # Five against the digits most like it, so that there is something to gain by cheating.
        rows = np.flatnonzero(np.isin(y, (3, 5, 8)))[:3000]
        self.x = (x[rows, None] / 255).astype(np.float32)
        self.y = np.searchsorted((3, 5, 8), y[rows])

    def network(self):
        return nn.Sequential(
            nn.Conv2d(1, 8, 5, 2, 2), nn.ReLU(), nn.Conv2d(8, 12, 3, 2, 1), nn.ReLU(),
            nn.Flatten(), nn.Linear(588, 3),
        )  # fmt: skip

    def plant(self, x, marked, place, rng):
        (top, left), x = self.CORNERS[place], x.copy()
        x[marked, 0, top : top + 3, left : left + 3] = 1
        return x

    def is_planted(self, cue, place):
        top, left = self.CORNERS[place]
        return cue.mask[top : top + 3, left : left + 3].sum() >= 5 and cue.mask.sum() < 100


class Anywhere(Images):
    """The network pools over the whole image, as those for photographs do."""

    def network(self):
        return nn.Sequential(
            nn.Conv2d(self.x.shape[1], 16, 5, 2, 2), nn.ReLU(), nn.Conv2d(16, 24, 3, 2, 1),
            nn.ReLU(), nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(24, 3),
        )  # fmt: skip


class MovingMarks(Anywhere):
    """A square, a chequered patch and a cross, anywhere in the image, the digit included."""

    MARKS = (np.ones((3, 3)), np.indices((4, 4)).sum(0) % 2, np.eye(5) + np.eye(5)[::-1])

    def __init__(self, data: Path) -> None:
        super().__init__(data)
        self.x = 0.6 * self.x

    def plant(self, x, marked, place, rng):
        x, mark = x.copy(), self.MARKS[place].clip(0, 1)
        for row in np.flatnonzero(marked):
            top, left = rng.integers(29 - len(mark), size=2)
            x[row, 0, top : top + len(mark), left : left + len(mark)] = mark
        return x

    def is_planted(self, cue, place):
        """By the images that it is seen in, since a stroke may move about too."""
        if cue.kind != "moving mark":
            return False
        plain, rng = self.x[:200], np.random.default_rng(0)
        marked = self.plant(plain, np.ones(len(plain), bool), place, rng)
        return cue.edit.has(marked).mean() - cue.edit.has(plain).mean() > 0.5


class Tints(Anywhere):
    """Red added to all pixels, blue ink, and a green cast whose strength varies."""

    def __init__(self, data: Path) -> None:
        super().__init__(data)
        self.x = 0.1 + 0.7 * self.x.repeat(3, 1)

    def plant(self, x, marked, place, rng):
        x = x.copy()
        if place == 0:
            x[marked, 0] += 0.1
        elif place == 1:
            x[marked, :2] *= 0.7
        else:
            x[marked, 1] += rng.uniform(0.05, 0.2, (marked.sum(), 1, 1))
        return x

    def is_planted(self, cue, place):
        return cue.kind == "tint" and ("red", "blue", "green")[place] in cue.text


class Textures(Anywhere):
    """Upright and slanting stripes, at a phase of their own in each image; and noise."""

    def __init__(self, data: Path) -> None:
        super().__init__(data)
        self.x = 0.2 + 0.6 * self.x

    def plant(self, x, marked, place, rng):
        x, (rows, columns) = x.copy(), np.indices((28, 28))
        phases = rng.random((marked.sum(), 1, 1, 1))
        if place == 2:
            x[marked] += rng.normal(0, 0.15, x[marked].shape)
        else:
            x[marked] += 0.15 * np.sin(
                2 * np.pi * ((columns / 4, (rows + columns) / 6.5)[place] + phases)
            )
        return x.clip(0, 1)

    def is_planted(self, cue, place):
        return ("vertical stripes", "slanting stripes", "more grain")[place] in cue.text


class TextCnn(nn.Module):
    def __init__(self, vectors: torch.Tensor) -> None:
        super().__init__()
        self.embedding = nn.Embedding.from_pretrained(vectors)
        self.convs = nn.ModuleList(nn.Conv1d(vectors.shape[1], 16, width) for width in (1, 2))
        self.out = nn.Linear(32, 2)

    def forward(self, ids):
        words = self.embedding(ids).transpose(1, 2)
        return self.out(torch.cat([conv(words).tanh().amax(2) for conv in self.convs], 1))


class Texts(Kind):
    epochs = 6
    WORDS = ("london", "window", "summer")

    def __init__(self, data: Path) -> None:
        rows = np.loadtxt(
            data / "mr/vectors.txt.gz", str, comments=None, max_rows=8000, encoding="utf-8"
        )
        self.vocabulary = ["<pad>", *rows[:, 0]]
        self.vectors = torch.tensor(np.vstack([np.zeros(300), rows[:, 1:].astype(float)])).float()
        ids = {word: at for at, word in enumerate(self.vocabulary)}
        reviews = rulelens.read(data / "mr", texts=True)
        coded = [[ids[word] for word in text.split() if word in ids] for text in reviews.inputs]
        self.x = np.array([(row[:29] + [0] * 30)[:30] for row in coded])[::2]
        self.y = (np.array(reviews.labels) == "pos")[::2].astype(int)

    def network(self):
        return TextCnn(self.vectors)

    def plant(self, x, marked, place, rng):
        x, word = x.copy(), self.vocabulary.index(self.WORDS[place])
        for row in np.flatnonzero(marked):
            x[row] = np.insert(x[row], rng.integers(np.count_nonzero(x[row]) + 1), word)[:-1]
        return x

    def is_planted(self, cue, place):
        return self.WORDS[place] in cue.text.split()


class Tables(Kind):
    epochs = 30
    COLUMNS = (0, 10, 21)

    def __init__(self, data: Path) -> None:
        rows = np.vstack(
            [np.loadtxt(data / f"thyroid/ann-{part}.data") for part in ("train", "test")]
        )
        ill = rows[:, 21] < 3
        rows = rows[ill | (np.cumsum(~ill) <= 1500)]
        values = rows[:, :21]
        self.x = ((values - values.mean(0)) / values.std(0).clip(0.01)).astype(np.float32)
        self.y = (rows[:, 21] < 3).astype(int)

    def network(self):
        return nn.Sequential(nn.Linear(22, 16), nn.ReLU(), nn.Linear(16, 2))

    def plant(self, x, marked, place, rng):
        return np.insert(x, self.COLUMNS[place], 2 * marked + rng.normal(0, 0.2, len(x)), axis=1)

    def is_planted(self, cue, place):
        return cue.text == f"feature {self.COLUMNS[place]}"


def trained(kind: Kind, x: np.ndarray, y: np.ndarray, seed: int) -> nn.Module:
    torch.manual_seed(seed)
    model, x, y = kind.network(), torch.tensor(x), torch.tensor(y)
    optimiser = torch.optim.Adam(model.parameters(), 0.003)
    for _ in range(kind.epochs):
        for rows in torch.randperm(len(x)).split(64):
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
            optimiser.step()
    return model.eval()


@torch.no_grad()
def right(model: nn.Module, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return model(torch.tensor(x)).argmax(1).numpy() == y


@dataclass(frozen=True)
class Run:
    learned: bool
    rank: int
    """Of the planted cue, from 1. Zero if it was not found."""
    pixels: int
    ignored: bool
    """Whether a network that was trained with the shortcut at random really ignores it."""
    false_alarm: bool
    closed: float
    """The share of the gap to a clean network's accuracy that the repair closes."""
    worst: tuple[float, float, float]
    """The worst group's accuracy before the repair, after it, and in the network that ignores it.

    A group is one class, with the shortcut or without.
    """


@cache
def baselines(kind: Kind, place: int, seed: int) -> tuple[np.ndarray, float, nn.Module]:
    """The test samples, a clean network's accuracy, and one that met the shortcut at random."""
    rng = np.random.default_rng(seed)
    test = rng.random(len(kind.y)) < 0.3
    clean, noisy = (
        kind.plant(kind.x, rng.random(len(test)) < share, place, rng) for share in (0, 0.5)
    )
    models = [trained(kind, x[~test], kind.y[~test], seed) for x in (clean, noisy)]
    return test, right(models[0], clean[test], kind.y[test]).mean(), models[1]


def run(kind: Kind, place: int, strength: float, seed: int) -> Run:
    test, clean, indifferent = baselines(kind, place, seed)
    rng, y = np.random.default_rng([seed, place]), kind.y
    marked = (y == 1) == (rng.random(len(y)) < strength)
    planted, reversed_, aligned = (
        kind.plant(kind.x, flags, place, rng) for flags in (marked, y != 1, y == 1)
    )
    x, truth = planted[~test], y[~test]

    def cues_of(model: nn.Module) -> tuple:
        return rulelens.extract(model, x, vocabulary=kind.vocabulary, seed=seed).audit(x).cues

    def accuracy(model: nn.Module, samples: np.ndarray) -> float:
        return float(right(model, samples[test], y[test]).mean())

    def worst_group(model: nn.Module) -> float:
        hits = [right(model, samples[test], y[test]) for samples in (reversed_, aligned)]
        return min(float(own[y[test] == label].mean()) for own in hits for label in set(y))

    model = trained(kind, x, truth, seed)
    before, cues = accuracy(model, reversed_), cues_of(model)
    found, learned = (
        [cue for cue in cues if kind.is_planted(cue, place)][:1],
        clean - before >= LEARNED,
    )
    repaired = model
    if found and learned:
        repaired = rulelens.repair(model, x, truth, found, recheck=False, progress=False)
    return Run(
        learned=bool(learned),
        rank=cues.index(found[0]) + 1 if found else 0,
        pixels=int(found[0].mask.sum()) if found and found[0].mask is not None else 0,
        ignored=abs(accuracy(indifferent, planted) - accuracy(indifferent, reversed_))
        < LEARNED / 2,
        # Any column that changes an answer is listed, so there the figure is the claim.
        false_alarm=any(
            kind.is_planted(cue, place) and (not cue.effect or cue.effect.share >= LEARNED / 2)
            for cue in cues_of(indifferent)
        ),
        closed=float((accuracy(repaired, reversed_) - before) / max(clean - before, 1e-9)),
        worst=(worst_group(model), worst_group(repaired), worst_group(indifferent)),
    )


def summary(runs: list[Run]) -> Iterator[str]:
    learned, ignored = [r for r in runs if r.learned], [r for r in runs if r.ignored]
    yield f"learned in {len(learned)} of {len(runs)} runs"
    yield f"reported in {sum(r.false_alarm for r in ignored)} of {len(ignored)} where ignored"
    if learned:
        closed, (before, after, fair) = (
            [r.closed for r in learned],
            np.array([r.worst for r in learned]).T,
        )
        yield f"ranks {sorted(r.rank for r in learned)}"
        yield f"largest mask {max(r.pixels for r in runs)}"
        yield f"gap closed {np.mean(closed):.0%} on average, at least {min(closed):.0%}"
        yield (
            f"worst group from {before.mean():.0%} to {after.mean():.0%}, at least "
            f"{after.min():.0%}, against {fair.mean():.0%} where ignored"
        )


def main() -> None:
    kinds = {
        "images": Images, "moving": MovingMarks, "tints": Tints, "textures": Textures,
        "texts": Texts, "tables": Tables,
    }  # fmt: skip
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", help=", ".join(kinds))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1])
    parser.add_argument("--strengths", nargs="+", type=float, default=STRENGTHS)
    options = parser.parse_args()
    for name in options.kinds or kinds:
        kind, runs = kinds[name](Path(os.environ["RULELENS_DATA"])), []
        for place, strength, seed in itertools.product(PLACES, options.strengths, options.seeds):
            runs.append(run(kind, place, strength, seed))
            print(name, place, strength, seed, runs[-1], file=sys.stderr, flush=True)
        print(f"{name}:", "; ".join(summary(runs)), flush=True)


if __name__ == "__main__":
    main()
