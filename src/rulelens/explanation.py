"""A rule set together with the way to its features, and with how far it can be trusted."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rulelens import sanity
from rulelens.data.labels import as_labels
from rulelens.data.samples import Samples
from rulelens.errors import DataError, RuleFileError
from rulelens.explaining import explain
from rulelens.files import FilePath
from rulelens.lens import Lens, Sight
from rulelens.networks.backend import INPUT
from rulelens.networks.connecting import reconnect
from rulelens.networks.fingerprint import made_up_samples
from rulelens.networks.loading import open_backend
from rulelens.options import Options
from rulelens.pool import Pool
from rulelens.record import Record, read_record, write_record
from rulelens.report.reason import Reason
from rulelens.report.summary import Summary
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import Observed, Scores, score, with_held_out
from rulelens.rules.voting import Decisions


@dataclass(frozen=True, repr=False, eq=False)
class Explanation:
    """What `extract` and `load` return. It never changes: methods that add to it give a new one."""

    record: Record
    lens: Lens
    pool: Pool | None = field(default=None)

    @property
    def rules(self) -> RuleSet:
        return self.record.rules

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.rules.class_names

    @property
    def scores(self) -> Scores:
        """The scores on held-out samples if there were any. `scores.basis` says which they are."""
        return self.record.held_out or self.record.training

    @property
    def options(self) -> Options:
        return self.record.options

    @property
    def cut(self) -> str:
        return INPUT if self.lens.route.on_input else self.lens.route.wiring.cut

    def features(self, x: Any) -> np.ndarray:
        """The matrix whose columns the conditions test, with a row for each sample."""
        return self._look(self.lens.samples(x), ask_network=False).features

    def predict(self, x: Any) -> np.ndarray:
        """The class index that the rules alone give each sample."""
        return self.decide(x).classes

    def decide(self, x: Any) -> Decisions:
        """The same, and whether each sample's rules agree, conflict or are silent."""
        return self.rules.decide(self.features(x))

    def evaluate(self, x: Any, y: Any = None) -> Scores:
        """How well the rules stand in for the network on these samples. `y` adds accuracies."""
        sight, observed = self._observe(self.lens.samples(x), y)
        return score(self.rules, observed, self.record.seen.basis(sight.marks))

    def scored_on(self, x: Any, y: Any = None) -> "Explanation":
        """A copy whose scores, and each rule's figures, come from these test samples."""
        sight, observed = self._observe(self.lens.samples(x), y)
        if (basis := self.record.seen.basis(sight.marks)) != "test":
            share = "are" if basis == "training" else "are in part"
            raise DataError(
                f"The test samples {share} those that the rules were made from, so their scores "
                "would flatter the rules. Give other samples, or use evaluate to score these."
            )
        rules = with_held_out(self.rules, observed)
        record = replace(self.record, rules=rules, held_out=score(rules, observed, basis))
        return replace(self, record=record)

    def explain(self, sample: Any, data: Any = None) -> Reason:
        """The rules that fire on one sample, and what each of their features contributes.

        If none gives the network's class, a local rule is made from the samples that the
        explanation has kept, or from `data`.
        """
        batch = self.lens.one(sample)
        purpose = "No rule gives the network's class for this sample. Making a local rule"
        return explain(self.rules, self.lens, batch, lambda: self._pool(data, purpose))

    def with_data(self, x: Any, y: Any = None) -> "Explanation":
        """A copy that keeps a bounded choice of these samples, for local rules and pictures."""
        samples = self.lens.samples(x)
        sight, observed = self._observe(samples, y)
        return replace(self, pool=Pool.of(self.lens, samples, sight, observed.labels))

    def save(self, path: FilePath) -> None:
        """Write the rule file. It holds no samples and no weights."""
        write_record(self.record, path)

    def summary(self, rules: int | None = 10) -> Summary:
        """The scores, then so many of the widest rules. Print it."""
        return Summary(self.rules, self.scores, self.cut, rules)

    def __str__(self) -> str:
        return str(self.summary())

    def __repr__(self) -> str:
        scores = self.scores
        return (
            f"<Explanation of {len(self.rules)} rules, "
            f"fidelity {scores.fidelity:.1%} on {scores.basis} samples>"
        )

    def _look(self, samples: Samples, ask_network: bool) -> Sight:
        sight = self.lens.look(samples, ask_network)
        if self.record.seen.other_scale(sight.marks):
            sanity.warn_of_scale(self.record.seen.sizes, float(np.median(sight.marks.sizes)))
        return sight

    def _observe(self, samples: Samples, y: Any) -> tuple[Sight, Observed]:
        labels = None if y is None else as_labels(y, len(samples), self.class_names)
        sight = self._look(samples, ask_network=True)
        return sight, Observed(sight.features, sight.classes, labels)

    def _pool(self, data: Any, purpose: str) -> Pool:
        pool = self.pool if data is None else self.with_data(data).pool
        if pool is None:
            raise DataError(
                f"{purpose} needs samples, and a rule file holds none. "
                "Pass the training samples as data=, or call with_data first."
            )
        return pool


def load(path: FilePath, model: Any = None, *, device: str | None = None) -> Explanation:
    """Open a rule file. Without the model, the rules still run, on features or on the input."""
    record = read_record(path)
    if model is None:
        return Explanation(record, Lens(record.route))
    wiring = record.route.wiring
    example = made_up_samples(wiring.input_shape, record.model.whole_inputs)
    network = reconnect(open_backend(model, device), wiring, example)
    if not record.model.matches(network):
        raise RuleFileError(
            f"The rules in {path} were made for another model, or for other weights. "
            "Load them with that model, or extract new ones."
        )
    return Explanation(record, Lens(record.route, network))
