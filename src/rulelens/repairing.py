"""Training a model out of the cues that its user rejects."""

import math
import os
import sys
from dataclasses import replace
from typing import Any

import numpy as np

from rulelens.auditing.balancing import Balancer, as_edit
from rulelens.data.dataset import Dataset
from rulelens.data.labels import as_labels, name_classes
from rulelens.data.reading import as_dataset
from rulelens.data.samples import spread
from rulelens.errors import DataError, OptionError
from rulelens.lens import Lens
from rulelens.limits import require_memory
from rulelens.models import Setup, load_model
from rulelens.networks.loading import is_trainable
from rulelens.networks.predictor import Prepared
from rulelens.opening import open_model
from rulelens.progress import showing_progress
from rulelens.report.audit import Cue
from rulelens.report.repair import Repair, Standing
from rulelens.search.problem import set_aside

FEWEST_SAMPLES = 50
# The shares of the samples that decide when to stop and, without test data, that give the figures.
JUDGING_SHARE = CHECKING_SHARE = 0.1
MOST_JUDGES, MOST_CHECKED = 512, 5000
BATCH, BATCH_VALUES = 32, 2**20


def repair(model: Any, x: Any, y: Any, cues: Any, **options: Any) -> Any:
    """A retrained copy of a PyTorch model; for any other, a `Dataset` of samples to train it on.

    Prints reliance and accuracy, before and after, on standard error. `mend` returns them instead.
    """
    done = mend(model, x, y, cues, **options)
    if options.get("progress") is not False:
        print(done, file=sys.stderr)
    return done.added if done.model is None else done.model


def mend(
    model: Any, x: Any, y: Any, cues: Any, *, test: Any = None, seed: int = 0,
    progress: bool | None = None, **setup: Any,
) -> Repair:  # fmt: skip
    """Fine-tune a copy of the model on samples with and without the cues in every class.

    Args:
        cues: From an audit; or phrases, columns, masks or (top, left, bottom, right) boxes.
        test: Samples and labels, as a pair or from `read`, on which the figures are measured.
        setup: Those options of `extract` that say how samples reach the model. Cues from an audit
            know them already.
    """
    model = load_model(model) if isinstance(model, str | os.PathLike) else model
    cues = [cues] if isinstance(cues, Cue | str | np.ndarray) else list(cues)
    if not cues:
        raise OptionError("No cue was given, so there is nothing to repair.")
    settings = _completed(Setup(**setup), cues)
    opened = open_model(model, x, settings)
    lens, y = opened.lens, opened.given.labels if y is None else y
    if y is None or len(opened.samples) < FEWEST_SAMPLES:
        raise DataError(
            f"A repair needs at least {FEWEST_SAMPLES} samples, with their true labels."
        )
    names = name_classes(lens.network.forward(opened.trial[:2])[1].shape[1], opened.class_names, y)
    labels = as_labels(y, len(opened.samples), names, lens.route.own_labels)
    texts, edits = zip(*(as_edit(cue, lens) for cue in cues), strict=True)
    balancer, rng = Balancer(lens, opened.samples, edits), np.random.default_rng(seed)

    checking = set_aside(labels, CHECKING_SHARE * (test is None), rng)
    checker, truth, rows = balancer, labels, np.flatnonzero(checking)
    if test is not None:
        data = Dataset(*test) if isinstance(test, tuple) else as_dataset(test, lens.route.wanted())
        if data.labels is None:
            raise DataError("The test samples need their true labels.")
        checker = Balancer(lens, lens.samples(data), edits)
        truth, rows = (
            as_labels(data.labels, len(checker.samples), names, lens.route.own_labels),
            np.arange(len(checker.samples)),
        )
    rows = rows[spread(len(rows), MOST_CHECKED)]

    with showing_progress(progress):
        done = Repair(texts, len(rows), test is not None, _standing(lens, checker, rows, truth))
        if not is_trainable(model):
            return replace(done, added=_added(balancer, np.asarray(y), rng))
        tuned = _tuned(model, balancer, labels, np.flatnonzero(~checking), rng, seed)
        after = _standing(open_model(tuned, x, settings).lens, checker, rows, truth)
    return replace(done, after=after, model=tuned)


def _completed(setup: Setup, cues: list[Any]) -> Setup:
    origin: Setup | None = next((cue.origin for cue in cues if isinstance(cue, Cue)), None)
    given = {name: value for name, value in vars(setup).items() if value is not None}
    return replace(origin, **given) if origin else setup


def _standing(lens: Lens, balancer: Balancer, rows: np.ndarray, labels: np.ndarray) -> Standing:
    rng, answers = np.random.default_rng(0), []
    for part in np.array_split(rows, math.ceil(len(rows) / _batch_size(balancer) / 8)):
        forms = balancer.inputs(part), *balancer.copies(part, rng)
        answers.append([lens.network.forward(form)[1].argmax(1) for form in forms])
    plain, *copies = np.hstack(answers)
    right = [float((found == labels[rows]).mean()) for found in (plain, np.array(copies))]
    return Standing(float((copies[0] != copies[1]).mean()), *right)


def _tuned(
    model: Any,
    balancer: Balancer,
    labels: np.ndarray,
    rows: np.ndarray,
    rng: np.random.Generator,
    seed: int,
) -> Any:
    from rulelens.auditing.tuning import Tuner

    network, size = balancer.lens.network, _batch_size(balancer)
    backend = network.backend

    def batch(chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inputs = network.for_model(np.concatenate(balancer.copies(chosen, rng)))
        inputs = backend.prepare(inputs) if isinstance(backend, Prepared) else inputs
        whole = balancer.lens.route.words is not None
        return inputs.astype(np.int64 if whole else np.float32), np.tile(labels[chosen], 2)

    rows = rng.permutation(rows)
    judges, learners = np.split(rows, [min(MOST_JUDGES, math.ceil(JUDGING_SHARE * len(rows)))])
    output = backend.run(network.for_model(network.example)).outputs[network.wiring.output]
    tuner = Tuner(
        lambda: batch(rng.choice(learners, size)),
        [batch(part) for part in np.array_split(judges, math.ceil(len(judges) / size))],
        network.wiring.output,
        squashed=output.unsquashed or network.wiring.gives == "probabilities",
    )
    return tuner.tuned(model, seed)


def _added(balancer: Balancer, labels: np.ndarray, rng: np.random.Generator) -> Dataset:
    lens, shape = balancer.lens, balancer.samples.shape
    require_memory(16 * math.prod(shape), "The new samples")
    inputs = np.concatenate(balancer.copies(np.arange(shape[0]), rng))
    return Dataset(
        lens.codebook.decode(inputs) if lens.codebook else inputs, np.concatenate([labels, labels])
    )


def _batch_size(balancer: Balancer) -> int:
    return int(np.clip(BATCH_VALUES // math.prod(balancer.samples.shape[1:]), 4, BATCH))
