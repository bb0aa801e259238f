"""Rows that are in neither paper. They test why ours differ from theirs on the skin images."""

from functools import partial

import numpy as np
from sklearn.metrics import accuracy_score

import rulelens
from experiments import image_paper
from experiments.lab import Lab
from experiments.published import published_mean
from experiments.results import Measures
from experiments.rows import Row, Source, Table, discretised

TRIALS = 3
LOOSE_VGG_MLP = image_paper.trained(
    "vgg-loose",
    image_paper.skin_vgg,
    hidden=[512],
    activation="sigmoid",
    stop_at=published_mean("image-7", "VDIMLP", "train") / 100,
)


def pooled(source: Source, searches: int, lab: Lab, trial: int) -> Measures:
    """The rules of several dimlp searches as one set. It is as exact as each of them."""
    subject = source(lab, trial)
    model, split = subject.model, subject.split
    found = [
        rulelens.extract(model, split.x_train, method="dimlp", seed=trial + TRIALS * search)
        for search in range(searches)
    ]
    fired = np.any([each.decide(split.x_test).fired for each in found], axis=0)
    classes = model.predict(split.x_test)
    among, covered = fired[np.arange(len(classes)), classes], fired.any(1)
    return {
        "train": accuracy_score(split.y_train, model.predict(split.x_train)),
        "test": accuracy_score(split.y_test, classes),
        "paper_fidelity": np.mean(among | ~covered),
        "rules": len({frozenset(rule.conditions) for each in found for rule in each.rules}),
        "explained": np.mean(among & (fired.sum(1) == 1)),
        "coverage": np.mean(covered),
    }


def _row(name: str, source: Source, searches: int = 1, cut: str | None = None) -> Row:
    return Row(name, partial(pooled, discretised(source, cut=cut), searches), TRIALS)


TABLE = Table(
    "checks",
    "Checks of our own",
    [
        _row("CNN", image_paper.filled_skin_cnn),
        _row("CNN, two searches pooled", image_paper.filled_skin_cnn, searches=2),
        _row("CNN, maps not scaled", image_paper.SKIN_AUGMENTED),
        _row("VGG", image_paper.VGG_MLP, cut="hidden1"),
        _row("VGG, two searches pooled", image_paper.VGG_MLP, searches=2, cut="hidden1"),
        _row("VGG, stopped early", LOOSE_VGG_MLP, cut="hidden1"),
        # One search takes a minute here, so these have a single trial.
        Row("Ensemble of table 5", partial(pooled, image_paper.SKIN_ENSEMBLE, 1), 1),
        Row("Ensemble, two searches pooled", partial(pooled, image_paper.SKIN_ENSEMBLE, 2), 1),
    ],
)
