"""One page on a 1-D CNN that tells seven shoulder exercises apart by a smartwatch's motion.

    pip install 'rulelens[torch]'
    pip install --no-deps seglearn
    python examples/watch_exercises.py out

The recordings ship with seglearn (BSD licence). They were made by David Burns for the study at
https://arxiv.org/abs/1802.01489. The people on whom the page is scored are not among those on whom
the network is trained and the page is made.
"""

import argparse
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import nn

import rulelens

RATE, STEPS = 50, 200
CHANNELS = [f"{sensor} {axis}" for sensor in ("acceleration", "rotation") for axis in "xyz"]


def windows() -> tuple[np.ndarray, np.ndarray, np.ndarray, list[str]]:
    """Four seconds each, with the exercise, the person, and the names of the exercises."""
    file = Path(find_spec("seglearn").origin).parent / "data" / "watch_dataset.npy"
    data = np.load(file, allow_pickle=True).item()
    parts = [sliding_window_view(one, STEPS, axis=0)[:: STEPS // 2] for one in data["X"]]
    y, people = (np.repeat(data[key], list(map(len, parts))) for key in ("y", "subject"))
    return np.concatenate(parts).astype(np.float32), y, people, data["y_labels"]


def trained(x: np.ndarray, y: np.ndarray) -> nn.Module:
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv1d(6, 16, 9, stride=3), nn.ReLU(), nn.Conv1d(16, 32, 7, stride=2), nn.ReLU(),
        nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(32, y.max() + 1),
    )  # fmt: skip
    inputs, labels = torch.tensor(x), torch.tensor(y, dtype=torch.long)
    optimiser = torch.optim.Adam(model.parameters(), 0.005)
    for _ in range(20):
        for rows in torch.randperm(len(x)).split(64):
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(inputs[rows]), labels[rows]).backward()
            optimiser.step()
    return model.eval()


def main(out: Path) -> None:
    x, y, people, names = windows()
    test = people > 7
    model = trained(x[~test], y[~test])
    page = rulelens.describe(
        model, x[~test], size=30, class_names=names, channel_names=CHANNELS, sampling_rate=RATE
    )
    print(page.scored_on(x[test], y[test]))
    out.mkdir(parents=True, exist_ok=True)
    page.report(out / "report.html", x[test], y[test], audit=page.audit(x[test]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    main(parser.parse_args().out)
