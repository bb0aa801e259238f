"""The steps that `extract` and `trace` share: holding samples back, and scoring what was found."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rulelens.data.samples import spread
from rulelens.extraction.record import Record, package_versions
from rulelens.extraction.seen import Marks, TrainingSet
from rulelens.features.activations import Activations
from rulelens.features.describing import described, named
from rulelens.features.extractor import FeatureExtractor, Route
from rulelens.modalities.table.modality import profiled, withheld
from rulelens.models.fingerprint import fingerprint, synthetic_samples
from rulelens.options import Options
from rulelens.rules.matches import matches
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import Basis, Observed, curve, score, with_held_out, with_stats

HELD_BACK_SHARE = 0.1
# Scores on more samples than this gain no precision that matters, and on fewer have none.
MOST_HELD_BACK, FEWEST_TO_HOLD_BACK = 20_000, 200
# The rules cannot do without a sample that makes up more of the data than this.
COMMON_SHARE = 0.005
WITNESS_ROWS = 24
# The usual levels of the inputs are taken from so many values, within these numbers of samples.
LEVEL_VALUES, LEVEL_SAMPLES = 2**21, (100, 2000)


def drawn_to_hold(marks: Marks, options: Options, total: int) -> np.ndarray:
    """Which of some samples the lot holds back from the search, when there are `total` in all."""
    # A sample's lot follows from its values, so that its copies go with it, and so that tracing
    # holds back the same samples.
    drawn = marks.lots(options.seed) < min(HELD_BACK_SHARE, MOST_HELD_BACK / total)
    _, kinds, copies = np.unique(marks.checksums, return_inverse=True, return_counts=True)
    rare = copies <= max(1, COMMON_SHARE * len(kinds))
    return drawn & rare[kinds] & (options.method == "compact" and rare.sum() >= FEWEST_TO_HOLD_BACK)


def holdable(classes: np.ndarray) -> np.ndarray:
    """A tiny class needs every sample that it has."""
    return (np.bincount(classes) >= 1 / HELD_BACK_SHARE)[classes]


@dataclass(frozen=True)
class Census:
    """The samples that a record counts. There may be more of them than a pool can hold."""

    training: Observed
    unseen: Observed
    marks: Marks


@dataclass(frozen=True)
class Split:
    """All the samples, those that the search may see, and those that its rules are scored on."""

    whole: Activations
    training: Activations
    unseen: Activations
    held: np.ndarray

    @staticmethod
    def of(whole: Activations, options: Options) -> "Split":
        drawn = drawn_to_hold(whole.marks, options, len(whole))
        return Split.by(whole, drawn & holdable(whole.observed.classes))

    @staticmethod
    def by(whole: Activations, held: np.ndarray) -> "Split":
        training = whole.only(np.flatnonzero(~held)) if held.any() else whole
        return Split(whole, training, whole.only(_scoring_rows(whole, held)), held)

    def labelled(
        self, extractor: FeatureExtractor, labels: np.ndarray | None, names: tuple[str, ...] | None,
        rows: np.ndarray,
    ) -> "Split":  # fmt: skip
        """With the labels and names of all samples, of which these are the `rows`."""

        def part(activations: Activations, own: np.ndarray) -> Activations:
            called = names and tuple(names[row] for row in own)
            return replace(
                activations, extractor=extractor, labels=None if labels is None else labels[own], names=called
            )

        training = part(self.training, rows[~self.held])
        unseen = part(self.unseen, rows[_scoring_rows(self.whole, self.held)])
        return Split(part(self.whole, rows), training, unseen, self.held)

    def record(
        self,
        found: Sequence[Rule],
        class_names: tuple[str, ...],
        feature_names: Sequence[str] | None,
        options: Options,
        parent: Record | None = None,
        census: Census | None = None,
        usable: np.ndarray | None = None,
    ) -> Record:
        census = census or Census(
            self.training.observed, self.unseen.observed, self.whole.marks
        )
        extractor, training, unseen = self.whole.extractor, census.training, census.unseen
        features = named(feature_names, self.whole)
        rules = RuleSet(tuple(found), class_names, extractor.n_features, features)
        rules = described(with_stats(rules, training, unseen), self.whole)
        rules, extractor = withheld(rules, self.whole, usable)
        example = extractor.network.example
        whole_inputs = bool((example == np.round(example)).all())
        on_training = score(rules, training, "training")
        held_out = score(rules, unseen, "held back") if unseen else None
        judged = (self.unseen or self.training).sight
        trial = None
        if not (extractor.columns or extractor.words):
            firsts = self.whole.firsts
            most = np.clip(LEVEL_VALUES // example[0].size, *LEVEL_SAMPLES)
            trial = self.whole.inputs(firsts[spread(len(firsts), int(most))])
        self.whole.require_same_answers()
        return Record(
            rules=rules,
            training=on_training,
            held_out=held_out,
            curve=curve(rules, unseen or training, held_out or on_training),
            route=extractor,
            options=options,
            model=fingerprint(extractor.network, witnesses(extractor, whole_inputs)),
            versions=package_versions(),
            seen=TrainingSet.of(census.marks, trial),
            profiled=profiled(rules, self.whole),
            parent=parent,
            matches=matches(parent.rules, judged.hidden, rules, judged.features) if parent else (),
        )


def _scoring_rows(whole: Activations, held: np.ndarray) -> np.ndarray:
    """Copies add no evidence, and would make a score look surer than it is."""
    firsts = whole.firsts
    return firsts[held[firsts]]


def scored(record: Record, activations: Activations, basis: Basis) -> Record:
    """With the scores on these samples. Only new ones replace each rule's held-out figures."""
    rules = with_held_out(record.rules, activations.observed) if basis == "test" else record.rules
    scores = score(rules, activations.observed, basis)
    record = replace(
        record, rules=rules, held_out=scores, curve=curve(rules, activations.observed, scores)
    )
    if record.parent is None:
        return record
    parent = scored(
        record.parent, activations.through(replace(activations.extractor, route=record.parent.extractor)), basis
    )
    found = matches(parent.rules, activations.hidden, rules, activations.features)
    return replace(record, parent=parent, matches=found)


def witnesses(route: Route, whole_inputs: bool) -> np.ndarray:
    """Made-up samples on which a model shows who it is."""
    shape = route.wiring.input_shape
    if route.columns:
        return route.columns.synthetic(synthetic_samples(WITNESS_ROWS, shape))
    return synthetic_samples(2, shape, whole_inputs)
