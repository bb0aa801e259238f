"""Tables 1 to 7 of the image paper: thyroid, MNIST and skin lesions."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.nn.functional import adaptive_avg_pool2d

from experiments import baselines
from experiments.datasets import Split
from experiments.lab import Lab
from experiments.rows import Row, Source, Subject, Table, discretised, network_row, rule_rows

TRIALS = 10
SMALL_SIDE = 11
TOP_STAIR = 5
MNIST_TUNING, SKIN_TUNING = 10_000 / 60_000, 1_000 / 2_637
# The paper gives no number for thyroid. With 50 or 100, rounding down the inputs costs the
# network over a point of training accuracy, and the paper's lost next to nothing.
THYROID_STAIRS = 200
THYROID_CUTS = {"VDIMLP0": "hidden1", "VDIMLP1": "hidden2", "VDIMLP2": "output"}

Data = Callable[[Lab], Split]


def thyroid(lab: Lab) -> Split:
    return lab.data.thyroid


def mnist(lab: Lab) -> Split:
    return lab.data.mnist


def small_mnist(lab: Lab) -> Split:
    def shrunk(images: np.ndarray) -> np.ndarray:
        return adaptive_avg_pool2d(torch.from_numpy(images), SMALL_SIDE).flatten(1).numpy()

    full = lab.data.mnist
    return replace(full, x_train=shrunk(full.x_train), x_test=shrunk(full.x_test))


def skin(lab: Lab) -> Split:
    return lab.data.skin


def skin_rows(lab: Lab) -> Split:
    images = lab.data.skin
    x_train, x_test = (x.reshape(len(x), -1) for x in (images.x_train, images.x_test))
    return replace(images, x_train=x_train, x_test=x_test)


def skin_vgg(lab: Lab) -> Split:
    return lab.data.skin_vgg


def trained(name: str, data: Data, **options: Any) -> Source:
    def subject(lab: Lab, trial: int) -> Subject:
        split = data(lab)
        return Subject(lab.network(name, split, **options, seed=trial), split)

    return subject


def on_mnist(name: str, data: Data, **options: Any) -> Source:
    """The last of the training images decide when to stop."""

    def subject(lab: Lab, trial: int) -> Subject:
        count = len(lab.data.mnist.y_train)
        last = range(count - round(MNIST_TUNING * count), count)
        return trained(name, data, **options, tuning=last)(lab, trial)

    return subject


@torch.no_grad()
def filled_skin_cnn(lab: Lab, trial: int) -> Subject:
    """The augmented CNN, with its last maps scaled to fill the staircase. Its scores are the same.

    As trained, most of its features lie on the lowest stair or two, and rounding loses them.
    """
    subject = SKIN_AUGMENTED(lab, trial)
    model, peaks = subject.model, []
    with model.relu2.register_forward_hook(lambda _, __, maps: peaks.append(maps.amax((0, 2, 3)))):
        model.predict(subject.split.x_train)
    peak = torch.stack(peaks).amax(0)
    gain = torch.where(peak > 0, TOP_STAIR / peak, 1)
    model.convolution2.weight *= gain[:, None, None, None]
    model.convolution2.bias *= gain
    model.hidden1.weight /= gain.repeat_interleave(model.hidden1.in_features // len(gain))
    return subject


def c5_row(name: str, data: Data) -> Row:
    """It uses no random numbers, so one trial is all."""
    return Row(name, lambda lab, _: baselines.c5(data(lab)), 1)


# These, and the kind of augmentation, were chosen by the accuracy on training and tuning samples.
ON_THYROID = {"hidden": [21], "learning_rate": 0.03, "patience": 30}
ON_SKIN = {"tuning": SKIN_TUNING, "learning_rate": 0.0007}

THYROID_MLP = trained(
    "thyroid-mlp", thyroid, hidden=[10, 5], activation="sigmoid", tuning=0, stop_at=0.995
)
THYROID_DIMLP = trained("thyroid-dimlp", thyroid, network="dimlp", **ON_THYROID)
THYROID_ENSEMBLE = trained(
    "thyroid-ensemble", thyroid, ensemble="bagging", members=25, **ON_THYROID
)
MNIST_CNN = on_mnist("mnist-cnn", mnist, epochs=20)
MNIST_ENSEMBLE = on_mnist(
    "mnist-ensemble", small_mnist, ensemble="arcing", members=3, hidden=[121], patience=5
)
SKIN_CNN = trained("skin-cnn", skin, **ON_SKIN)
SKIN_AUGMENTED = trained("skin-augmented", skin, **ON_SKIN, augment="turn")
SKIN_ENSEMBLE = trained(
    "skin-ensemble", skin_rows, ensemble="bagging", members=25, hidden=[10], tuning=SKIN_TUNING
)
VGG_MLP = trained("vgg-mlp", skin_vgg, hidden=[512], activation="sigmoid")
VGG_ENSEMBLE = trained("vgg-ensemble", skin_vgg, ensemble="bagging", members=25, hidden=[512])


def _thyroid_cut(name: str) -> list[Row]:
    source = discretised(THYROID_MLP, cut=THYROID_CUTS[name], stairs=THYROID_STAIRS)
    return rule_rows("image-1", name, source, TRIALS)


TABLES = [
    Table(
        "image-1",
        "Thyroid: an MLP, cut at each layer",
        [
            network_row("MLP", THYROID_MLP, TRIALS),
            *(row for name in THYROID_CUTS for row in _thyroid_cut(name)),
        ],
    ),
    Table(
        "image-2",
        "Thyroid: DIMLPs and C4.5",
        [
            *rule_rows("image-2", "DIMLP ensemble", THYROID_ENSEMBLE, TRIALS),
            *rule_rows("image-2", "DIMLP", THYROID_DIMLP, TRIALS),
            c5_row("C4.5", thyroid),
        ],
    ),
    Table(
        "image-3",
        "MNIST: the CNN and its rules",
        [
            network_row("CNN", MNIST_CNN, 1),
            *rule_rows("image-3", "VDIMLP, 50 stairs", discretised(MNIST_CNN, stairs=50), 1),
            *rule_rows("image-3", "VDIMLP, 100 stairs", discretised(MNIST_CNN, stairs=100), 1),
        ],
    ),
    Table(
        "image-4",
        "MNIST: an ensemble by arcing, and C4.5",
        [
            *rule_rows("image-4", "DIMLP ensemble, 11 x 11", MNIST_ENSEMBLE, 1),
            c5_row("C4.5, 11 x 11", small_mnist),
            c5_row("C4.5, 28 x 28", mnist),
        ],
    ),
    Table(
        "image-5",
        "Skin: CNNs, C4.5 and an ensemble",
        [
            network_row("CNN, augmented", SKIN_AUGMENTED, TRIALS),
            network_row("CNN", SKIN_CNN, TRIALS),
            c5_row("C4.5", skin),
            *rule_rows("image-5", "DIMLP ensemble", SKIN_ENSEMBLE, TRIALS),
        ],
    ),
    Table(
        "image-6",
        "Skin: the rules of one CNN",
        rule_rows("image-6", "VDIMLP, 50 stairs", discretised(filled_skin_cnn, stairs=50), 1),
    ),
    Table(
        "image-7",
        "Skin: transfer from VGG16",
        [
            *rule_rows("image-7", "VDIMLP", discretised(VGG_MLP, cut="hidden1"), TRIALS),
            *rule_rows("image-7", "DIMLP ensemble", VGG_ENSEMBLE, TRIALS),
        ],
    ),
]
