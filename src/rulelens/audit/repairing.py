"""Training a model out of the cues that its user rejects."""

import math
import os
import sys
import warnings
from contextlib import suppress
from dataclasses import replace
from itertools import product
from numbers import Integral
from typing import Any

import numpy as np
from numpy.random import Generator

from rulelens.audit.balancing import Balancer
from rulelens.audit.cues import Cue, Origin
from rulelens.audit.findings import Audit
from rulelens.audit.outcomes import Repair, Standing
from rulelens.audit.steps import audit
from rulelens.data.dataset import Dataset
from rulelens.data.labels import as_labels
from rulelens.data.reading import as_dataset
from rulelens.data.samples import spread
from rulelens.errors import DataError, OptionError, RulelensError
from rulelens.extraction.opening import Connection, load_model, open_model
from rulelens.extraction.request import Request
from rulelens.extraction.steps import extract_rules
from rulelens.features.activations import Activations
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.trials import classes_of
from rulelens.modalities.edits import Edit
from rulelens.modalities.setup import Setup
from rulelens.models.feeding import Fed
from rulelens.models.fingerprint import fingerprint
from rulelens.models.loading import is_trainable
from rulelens.models.predictor import Prepared
from rulelens.rules.rate import Rate
from rulelens.runtime.limits import require_memory
from rulelens.runtime.progress import showing_progress
from rulelens.runtime.workers import Workers
from rulelens.search.problem import stratified_mask

FEWEST_SAMPLES = 50
# The shares of the samples that decide when to stop and, without test data, that give the figures.
JUDGING_SHARE = CHECKING_SHARE = 0.1
MOST_JUDGES, MOST_CHECKED = 512, 5000
RECHECKED_CUES = 3
BATCH, BATCH_VALUES = 32, 2**20
# Without these a model may still run, and be another model than its owner's.
NOT_TO_BE_GUESSED = ("scaling", "vocabulary", "transformer", "threshold")


def repair(model: Any, x: Any, y: Any, cues: Any, **options: Any) -> Any:
    """A retrained copy of a PyTorch model; for any other, a `Dataset` of samples to train it on.

    Prints reliance and accuracy, before and after, on standard error. `mend` returns them instead.
    """
    done = mend(model, x, y, cues, **options)
    if options.get("progress") is not False:
        print(done, file=sys.stderr)
    return done.added if done.model is None else done.model


def mend(
    model: Any, x: Any, y: Any, cues: Any, *, test: Any = None, recheck: bool = True, seed: int = 0,
    progress: bool | None = None, **setup: Any,
) -> Repair:  # fmt: skip
    """Fine-tune a copy of the model on samples with and without the cues in every class.

    Args:
        cues: From an audit; or phrases, columns, masks or (top, left, bottom, right) boxes.
        test: Samples and labels, as a pair or from `read`, on which the figures are measured.
        recheck: Audit the copy, which may have turned to what is left of a shortcut.
        setup: Those options of `extract` that say how samples reach the model. Cues from an audit
            of this model know them already.
    """
    model = load_model(model) if isinstance(model, str | os.PathLike) else model
    cues = _listed(cues)
    settings, connection = _opened(model, x, setup, cues)
    extractor = connection.extractor
    # Labels that are matched to the wrong outputs would teach the model to swap its classes.
    names, own, labels = connection.classes(
        y, lambda: Activations.of(extractor, connection.samples).classes
    )
    if labels is None:
        raise DataError("A repair needs the true labels. Give them, as with --label.")
    if len(labels) < FEWEST_SAMPLES:
        raise DataError(f"A repair needs {FEWEST_SAMPLES} samples or more, not {len(labels)}.")
    texts, edits = zip(*(_as_edit(cue, extractor) for cue in cues), strict=True)
    balancer, rng = Balancer(extractor, connection.samples, edits), np.random.default_rng(seed)

    checking = stratified_mask(labels, CHECKING_SHARE * (test is None), rng)
    data, checker, truth, rows = None, balancer, labels, np.flatnonzero(checking)
    if test is not None:
        paired = isinstance(test, tuple | list) and len(test) == 2
        data = as_dataset(Dataset(*test) if paired else test, extractor.wanted())
        checker = Balancer(*extractor.read(data), edits)
        if data.labels is None:
            raise DataError("The test samples need their true labels.")
        rows = np.arange(len(checker.samples))
        truth = as_labels(extractor.wiring.truth(data.labels), len(rows), names, own)
    rows = rows[spread(len(rows), MOST_CHECKED)]

    with showing_progress(progress):
        done = Repair(texts, len(rows), test is not None, _standing(checker, rows, truth))
        wiring = extractor.wiring
        # A model that gives only labels has no scores to train, and a target's loss is not known.
        trainable = is_trainable(model) and extractor.modality.editor.tunes
        if wiring.target or not trainable or (wiring.n_labels and wiring.behind is None):
            given = connection.given.labels if y is None else y
            return replace(done, added=_added(balancer, np.asarray(given), rng))
        tuned = _tuned(model, balancer, labels, np.flatnonzero(~checking), rng, seed)
        mended = open_model(tuned, x, settings)
        _update_outcome(tuned, mended, labels)
        read = (mended.extractor, checker.samples) if data is None else mended.extractor.read(data)
        after = _standing(Balancer(*read, edits), rows, truth)
        left = _cues_of(mended, connection) if recheck else ()
        return replace(done, after=after, model=tuned, leans_on=left)


def _listed(cues: Any) -> list[Any]:
    if isinstance(cues, Audit):
        raise OptionError("Pass those of audit.cues that you reject. Most cues are fair ones.")
    four = isinstance(cues, tuple) and len(cues) == 4
    box = four and all(isinstance(at, Integral) for at in cues)
    listed = list(cues) if isinstance(cues, list | tuple | set) and not box else [cues]
    if not listed:
        raise OptionError("No cue was given, so there is nothing to repair.")
    return listed


def _as_edit(cue: Any, extractor: FeatureExtractor) -> tuple[str, Edit]:
    editor = extractor.modality.editor
    if not isinstance(cue, Cue):
        return editor.named(cue, extractor)
    if (carried := editor.carried(cue.edit, extractor)) is None:
        raise OptionError(
            f"The cue {cue.text!r} was found on another model, and this one has no such "
            "column, word or size of image. Audit this model, and pass its own cues."
        )
    return cue.text, carried.with_margin()


def _opened(model: Any, x: Any, setup: dict[str, Any], cues: list[Any]) -> tuple[Setup, Connection]:
    """Any model's cues can be rejected, but only this model's say how samples reach it."""
    if unknown := sorted(set(setup) - set(vars(Setup()))):
        raise OptionError(f"A repair has no option {unknown[0]!r}.")
    given = {name: value for name, value in setup.items() if value is not None}
    origins = {id(cue.origin): cue.origin for cue in cues if isinstance(cue, Cue)}.values()
    failure = None
    for origin in origins:
        settings = replace(origin.setup, **given)
        try:
            connection = open_model(model, x, settings)
        except RulelensError as error:
            failure = error
            continue
        network, witnesses = connection.extractor.network, connection.extractor.witnesses
        if any(own.matches(network, witnesses(own.whole_inputs)) for own in origin.models):
            return settings, connection
    connection = open_model(model, x, settings := Setup(**given))
    own = Setup.of(connection.extractor, ())
    for name, origin in product(NOT_TO_BE_GUESSED, origins):
        if getattr(origin.setup, name) is not None and getattr(own, name) is None:
            raise failure or OptionError(
                f"The cues were found on another model, which took a {name}. Give this model's, "
                f"as {name}=, or audit this model and pass its own cues."
            )
    return settings, connection


def _cues_of(copy: Connection, original: Connection) -> tuple[Cue, ...]:
    # The figures of a repair cover only what it edited. The rest of a shortcut would show here.
    with warnings.catch_warnings(action="ignore"), suppress(RulelensError):
        unlabelled = replace(copy, given=Dataset(None))
        record, kept = extract_rules(unlabelled, Request(), Workers())
        # The next repair may start from either model, and samples reach both in one way.
        trial = original.extractor.witnesses(record.model.whole_inputs)
        models = record.model, fingerprint(original.extractor.network, trial)
        origin = Origin(Setup.of(kept.extractor, record.rules.class_names), models)
        with showing_progress(False):
            cues = audit(record, kept).cues
        return tuple(replace(cue, origin=origin) for cue in cues[:RECHECKED_CUES])
    return ()


def _update_outcome(model: Any, connection: Connection, labels: np.ndarray) -> None:
    """A model that rulelens has trained records its accuracy, which no longer holds."""
    from rulelens.training.model import TrainedModel

    if isinstance(model, TrainedModel):
        right = Activations.of(connection.extractor, connection.samples).classes == labels
        model.outcome = type(model.outcome)(model.outcome.epochs, len(labels), float(right.mean()))


def _standing(balancer: Balancer, rows: np.ndarray, labels: np.ndarray) -> Standing:
    network = balancer.extractor.network
    parts = [classes_of(network, balancer.inputs(part)) for part in balancer.parts(rows)]
    trial, truth = balancer.trial(rows), labels[rows]
    copies = np.array([trial.old, trial.new])
    return Standing(trial.rate(), Rate.of(np.concatenate(parts) == truth), Rate.of(copies == truth))


def _tuned(
    model: Any, balancer: Balancer, labels: np.ndarray, rows: np.ndarray, rng: Generator, seed: int
) -> Any:
    from rulelens.audit.tuning import Tuner

    network = balancer.extractor.network
    size = int(np.clip(BATCH_VALUES // math.prod(balancer.samples.shape[1:]), 4, BATCH))
    backend = network.backend
    feed = backend.feed if isinstance(backend, Fed) else None

    def batch(chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inputs = network.for_model(np.concatenate(balancer.copies(chosen, rng)))
        inputs = backend.prepare(inputs) if isinstance(backend, Prepared) else inputs
        inputs = feed.closed_up(inputs) if feed else inputs
        return inputs.astype(np.int64 if feed else np.float32), np.tile(labels[chosen], 2)

    rows = rng.permutation(rows)
    judges, learners = np.split(rows, [min(MOST_JUDGES, math.ceil(JUDGING_SHARE * len(rows)))])
    name = network.wiring.behind or network.wiring.output
    output = backend.run(network.for_model(network.example)).outputs[name]
    tuner = Tuner(
        lambda: batch(rng.choice(learners, size)),
        [batch(part) for part in np.array_split(judges, math.ceil(len(judges) / size))],
        name,
        squashed=output.unsquashed or network.wiring.gives == "probabilities",
        feed=feed,
    )
    return tuner.tuned(model, seed)


def _added(balancer: Balancer, labels: np.ndarray, rng: Generator) -> Dataset:
    """Two copies of each sample, in the form in which the samples were given."""
    editor, samples = balancer.extractor.modality.editor, balancer.samples
    require_memory(16 * math.prod(samples.shape), "The new samples")
    inputs = np.concatenate(balancer.copies(np.arange(len(samples)), rng))
    return Dataset(editor.decoded(inputs, samples), np.concatenate([labels, labels]))
