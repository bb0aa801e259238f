"""Both tools on one network, in one process, so that images go through it as seldom as can be."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product

import numpy as np

import rulelens
from benchmarks.isolation import Clock, timed
from benchmarks.photos import craft
from benchmarks.photos.readers import READERS, validated
from benchmarks.photos.subject import Subject, toy
from benchmarks.photos.tables import CRAFT, OURS, PAGE
from benchmarks.store import Row
from examples.skin_resnet import IMAGENET
from rulelens.data.samples import spread


def compared(
    clock: Clock, load: Callable[[], Subject], sizes: Sequence[int], cropped: int
) -> list[Row]:
    """A row for each tool, reader and size. Only at the largest size are the seconds whole."""
    warm = toy()
    warm.fit_head()
    _page(warm, 4)  # For the lazy imports, and to compile or load the kernels.

    subject = load()
    network = subject.network
    pass_seconds, pooled = timed(lambda: network.pooled(subject.training.inputs))
    network.recalls = True
    subject.fit_head()
    pooled_test = network.pooled(subject.test.inputs)
    logits, wanted = network.logits(pooled), network.logits(pooled_test) > 0
    facts = {"training": len(pooled), "test": len(wanted), "cropped": cropped}
    facts |= {"status": "done", "pass_seconds": pass_seconds}

    def row(tool: str, reader: str, limit: int, size: int, said: np.ndarray, seconds: float) -> Row:
        figures = {"size": size, "fidelity": float(np.mean(said == wanted)), "seconds": seconds}
        return facts | {"tool": tool, "reader": reader, "limit": limit} | figures

    def pages() -> Iterator[Row]:
        for limit in sorted(sizes, reverse=True):
            network.recalls = limit < max(sizes)
            seconds, page = timed(partial(_page, subject, limit))
            network.recalls = True
            yield row(OURS, PAGE, limit, page.size, page.predict(subject.test), seconds)

    def readings() -> Iterator[Row]:
        network.recalls = False
        seconds, concepts = _craft(subject, pooled, cropped)
        measuring, values = timed(lambda: concepts(pooled))
        values_test = concepts(pooled_test)
        for name, reader in READERS.items():
            for limit in sizes:
                fitting, (size, predict) = timed(partial(reader, values, logits, limit))
                spent = pass_seconds + seconds + measuring + fitting
                yield row(CRAFT, name, limit, size, predict(values_test), spent)

    return [*pages(), *readings()]


def _page(subject: Subject, size: int) -> rulelens.Explanation:
    return rulelens.describe(
        subject.network, subject.training.inputs, features="concepts", size=size,
        scaling=IMAGENET, n_jobs=1,
    )  # fmt: skip


def _craft(subject: Subject, pooled: np.ndarray, cropped: int) -> tuple[float, craft.Step]:
    """Its seconds, and the way from pooled activations to its concepts, the most important first.

    Of its settings, the one that does best in cross-validation is taken, and only that is timed.
    """
    network, logits = subject.network, subject.network.logits(pooled)
    classes = [np.flatnonzero((logits > 0) == label) for label in (False, True)]
    classes = [rows[spread(len(rows), cropped // 2)] for rows in classes]

    def crops(rows: np.ndarray) -> np.ndarray:
        images = (subject.training.inputs[np.array([row])] for row in rows)
        return np.vstack([network.pooled(craft.crops_of(image)) for image in images])

    cropping, by_class = timed(lambda: [crops(rows) for rows in classes])
    groups = [(own, pooled[rows]) for own, rows in zip(by_class, classes, strict=True)]
    together = [(np.vstack(by_class), pooled[np.concatenate(classes)])]
    tried = [
        timed(partial(craft.concepts, own, rank, network.logits))
        for own, rank in product((groups, together), craft.RANKS)
    ]
    fitting, best = max(tried, key=lambda own: validated(own[1](pooled), logits))
    return cropping + fitting, best
