"""The steps that `extract` and `trace` share: holding samples back, and scoring what was found."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rulelens.data.samples import spread
from rulelens.networks.fingerprint import fingerprint, made_up_samples
from rulelens.options import Options
from rulelens.record import Record, package_versions
from rulelens.rules.matches import matches
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import Basis, Observed, curve, score, with_held_out, with_stats
from rulelens.viewing.describing import described, named
from rulelens.viewing.lens import Lens, Route
from rulelens.viewing.pool import Pool
from rulelens.viewing.seen import Marks, Seen
from rulelens.viewing.tables import profiled, withheld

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

    whole: Pool
    training: Pool
    unseen: Pool
    held: np.ndarray

    @staticmethod
    def of(whole: Pool, options: Options) -> "Split":
        drawn = drawn_to_hold(whole.sight.marks, options, len(whole))
        return Split.by(whole, drawn & holdable(whole.observed.classes))

    @staticmethod
    def by(whole: Pool, held: np.ndarray) -> "Split":
        training = whole.only(np.flatnonzero(~held)) if held.any() else whole
        return Split(whole, training, whole.only(_scoring_rows(whole, held)), held)

    def labelled(
        self, lens: Lens, labels: np.ndarray | None, names: tuple[str, ...] | None,
        rows: np.ndarray,
    ) -> "Split":  # fmt: skip
        """With the labels and names of all samples, of which these are the `rows`."""

        def part(pool: Pool, own: np.ndarray) -> Pool:
            called = names and tuple(names[row] for row in own)
            return replace(
                pool, lens=lens, labels=None if labels is None else labels[own], names=called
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
            self.training.observed, self.unseen.observed, self.whole.sight.marks
        )
        lens, training, unseen = self.whole.lens, census.training, census.unseen
        features = named(feature_names, self.whole)
        rules = RuleSet(tuple(found), class_names, lens.route.n_features, features)
        rules = described(with_stats(rules, training, unseen), self.whole)
        rules, lens = withheld(rules, self.whole, usable)
        example = lens.network.example
        whole_inputs = bool((example == np.round(example)).all())
        on_training = score(rules, training, "training")
        held_out = score(rules, unseen, "held back") if unseen else None
        judged = (self.unseen or self.training).sight
        trial = None
        if not (lens.route.columns or lens.route.words):
            firsts = self.whole.sight.marks.firsts
            most = np.clip(LEVEL_VALUES // example[0].size, *LEVEL_SAMPLES)
            trial = self.whole.inputs(firsts[spread(len(firsts), int(most))])
        self.whole.require_same_answers()
        return Record(
            rules=rules,
            training=on_training,
            held_out=held_out,
            curve=curve(rules, unseen or training, held_out or on_training),
            route=lens.route,
            options=options,
            model=fingerprint(lens.network, witnesses(lens.route, whole_inputs)),
            versions=package_versions(),
            seen=Seen.of(census.marks, trial),
            profiled=profiled(rules, self.whole),
            parent=parent,
            matches=matches(parent.rules, judged.hidden, rules, judged.features) if parent else (),
        )


def _scoring_rows(whole: Pool, held: np.ndarray) -> np.ndarray:
    """Copies add no evidence, and would make a score look surer than it is."""
    firsts = whole.sight.marks.firsts
    return firsts[held[firsts]]


def scored(record: Record, pool: Pool, basis: Basis) -> Record:
    """With the scores on these samples. Only new ones replace each rule's held-out figures."""
    rules = with_held_out(record.rules, pool.observed) if basis == "test" else record.rules
    scores = score(rules, pool.observed, basis)
    record = replace(
        record, rules=rules, held_out=scores, curve=curve(rules, pool.observed, scores)
    )
    if record.parent is None:
        return record
    parent = scored(
        record.parent, pool.through(replace(pool.lens, route=record.parent.route)), basis
    )
    found = matches(parent.rules, pool.sight.hidden, rules, pool.sight.features)
    return replace(record, parent=parent, matches=found)


def witnesses(route: Route, whole_inputs: bool) -> np.ndarray:
    """Made-up samples on which a model shows who it is."""
    shape = route.wiring.input_shape
    if route.columns:
        return route.columns.made_up(made_up_samples(WITNESS_ROWS, shape))
    return made_up_samples(2, shape, whole_inputs)
