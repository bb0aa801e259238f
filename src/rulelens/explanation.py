"""A rule set together with the way to its features, and with how far it can be trusted."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from rulelens.audit.findings import Audit
from rulelens.audit.monitoring.findings import Check, Limits
from rulelens.audit.outcomes import Comparison
from rulelens.errors import DataError, OptionError
from rulelens.extraction.observing import Observer
from rulelens.extraction.record import Record, Sizes, scored
from rulelens.extraction.saving import write_record
from rulelens.features.activations import Activations
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.phrases.winners import Phrase
from rulelens.models.backend import INPUT
from rulelens.models.bands import Bands
from rulelens.naming.renaming import renamed
from rulelens.options import Method, Options, whole
from rulelens.reasons.anchor import Anchor
from rulelens.reasons.belief import Belief, belief_of
from rulelens.reasons.counterfactual import WAYS, Constraints, Counterfactual, Named
from rulelens.reasons.explaining import anchor, counterfactual, explain
from rulelens.reasons.reason import Reason
from rulelens.report.summary import Summary
from rulelens.rules.concept import OwnConcepts
from rulelens.rules.model import Decisions
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import Match, Scores
from rulelens.runtime.files import FilePath, write_text
from rulelens.runtime.progress import showing_progress
from rulelens.runtime.viewable import Viewable
from rulelens.runtime.workers import ALONE, Workers

if TYPE_CHECKING:
    from rulelens.report.figures import Figures


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Viewable):
    """What `describe`, `extract` and `load` return. Methods that add to it give a new one.

    Throughout, `x` is samples in any form that `extract` takes, and `y` their true labels, which
    add accuracies. The "kept" samples are a choice of the training samples: a loaded explanation
    has none until `with_data`.

    Every method holds the samples that it is given against those that the rules were made from,
    and refuses what looks broken. `anyway=True` goes on with a warning.
    """

    record: Record
    extractor: FeatureExtractor
    kept: Activations | None = None
    """A bounded choice of the training samples."""

    @property
    def rules(self) -> RuleSet:
        """The rules themselves, with the means to run and export them."""
        return self.record.rules

    @property
    def class_names(self) -> tuple[str, ...]:
        """In the order of the model's outputs. Labels and predictions index these."""
        return self.rules.class_names

    @property
    def scores(self) -> Scores:
        """The scores on held-out samples if there were any. `scores.basis` says which they are."""
        return self.record.scores

    @property
    def size(self) -> int:
        """The number of conditions in all. A set of categories counts one for every three names."""
        return self.rules.size

    @property
    def baseline(self) -> float:
        """The fidelity of always answering the commonest class, on the samples of `scores`."""
        return self.scores.baseline

    @property
    def sizes(self) -> Sizes | None:
        """Where there was a `size`: what about half and double would give, and on which samples."""
        return self.record.sizes

    @property
    def broken_cues(self) -> tuple[str, ...]:
        """What goes with the class in the training samples far more than the model heeds it.

        Each, such as "the colours", was dealt out at random before the rules were fitted.
        """
        return self.record.broken_cues

    @property
    def cut_short(self) -> tuple[str, ...]:
        """The steps that `max_seconds` ended early. It is empty if the time was enough.

        They are "features", "confirming", "synthetic samples", "search" and "wording". After
        "confirming", a condition may test something that only goes with the model's answer.
        """
        return self.record.cut_short

    @property
    def bands(self) -> Bands | None:
        """For a regression or a score: its bands' `edges`, and the `typical` value of each."""
        target = self.extractor.wiring.target
        return target if isinstance(target, Bands) else None

    @property
    def own_concepts(self) -> OwnConcepts | None:
        """If you gave `concepts`: how well each was learned, and the fidelity they reach alone."""
        return self.record.own_concepts

    @property
    def options(self) -> Options:
        """What the search was run with."""
        return self.record.options

    @property
    def cut(self) -> str:
        """The name of the layer whose values the features come from, or "input"."""
        return INPUT if self.extractor.space.on_input else self.extractor.wiring.cut

    @cached_property
    def parent(self) -> "Explanation | None":
        """For traced rules, the explanation that they came from."""
        if self.record.parent is None:
            return None
        space = self.record.parent.extractor.space
        extractor = replace(self.extractor, space=space)
        return Explanation(self.record.parent, extractor, self.kept and self.kept.through(space))

    @property
    def matches(self) -> tuple[Match, ...]:
        """For traced rules, how well they reproduce each parent, on the samples of `scores`."""
        return self.record.matches

    def features(self, x: Any, *, anyway: bool = False) -> np.ndarray:
        """The matrix whose columns the conditions test, with a row for each sample."""
        return self._observer(anyway).features(x)

    def predict(self, x: Any, *, anyway: bool = False) -> np.ndarray:
        """The class index that the rules alone give each sample."""
        return self._observer(anyway).classes(x)

    def decide(self, x: Any, *, anyway: bool = False) -> Decisions:
        """The class of each sample, and how it came about."""
        return self.rules.decide(self.features(x, anyway=anyway))

    def evaluate(
        self, x: Any, y: Any = None, *, anyway: bool = False, client: Any = None
    ) -> Scores:
        """How well the rules stand in for the model on these samples. `y` adds accuracies.

        The samples are streamed. Given a Dask `client`, its workers run the model and the rules.
        """
        return self._observer(anyway, Workers(client=client)).scores(x, y)

    def scored_on(self, x: Any, y: Any = None, *, anyway: bool = False) -> "Explanation":
        """A copy whose scores, and each rule's figures, come from these test samples."""
        activations = self.observe(x, y, anyway=anyway)
        if (basis := self.record.basis(activations, as_test=True)) == "training":
            raise DataError(
                "The test samples are those that the rules were made from, so their scores would "
                "flatter the rules. Give other samples, or use evaluate to score these."
            )
        return replace(self, record=scored(self.record, activations, basis))

    def explain(
        self, sample: Any, data: Any = None, *, to: Any = None, fixed: Named = (),
        only_up: Named = (), only_down: Named = (), anyway: bool = False,
    ) -> Reason:  # fmt: skip
        """The rules that fire on one sample, and what each of their features contributes.

        A table's row also gets a reason that holds and a `counterfactual`, whose options these
        are. If no rule gives the model's class, a local rule is made. All three need other
        samples: those that the explanation has kept, or `data`.
        """
        one, known = self._observer(anyway).one_among(sample, data, self.kept)
        return explain(self.rules, one, known, Constraints(to, fixed, only_up, only_down))

    def anchor(self, row: Any, data: Any = None, *, anyway: bool = False) -> Anchor:
        """The fewest columns of a table's row that keep the model's answer, with their ranges.

        It is the `anchor` of `explain`, without the calls of the model that the rest takes.
        """
        one, known = self._observer(anyway).one_among(row, data, self.kept, later=True)
        return anchor(self.rules, one, known)

    def counterfactual(
        self, row: Any, data: Any = None, *, to: Any = None, fixed: Named = (),
        only_up: Named = (), only_down: Named = (), ways: int = WAYS, anyway: bool = False,
    ) -> Counterfactual | None:  # fmt: skip
        """The smallest realistic change to a table's row that makes the model give another class.

        Args:
            row: A one-row frame, a Series, a dict or an array.
            data: Rows that show which values are realistic. By default, the kept ones.
            to: The class to reach, as a label or a name. By default, any other.
            fixed: Columns that must stay as they are, by name or by index.
            only_up: Columns that may only rise: numbers, dates or ordered categories.
            only_down: Columns that may only fall.
            ways: How many to seek at most, with the alternatives. Fewer take less time.

        Returns:
            The change with a few alternatives, or None if none was found.
        """
        one, known = self._observer(anyway).one_among(row, data, self.kept, later=True)
        limits = Constraints(to, fixed, only_up, only_down)
        return counterfactual(self.rules, one, known, limits, whole("ways", ways, 1))

    def test(self, belief: str, x: Any = None, *, anyway: bool = False) -> Belief:
        """How often the model does what one rule says, such as "IF gain >= 7000 THEN approve".

        It is tried on `x`, or on the kept samples. A table's rows are also made to fit the rule.
        """
        known = (
            self._samples_for("Testing a belief")
            if x is None
            else self._observer(anyway).observe(x, scoring=False)
        )
        return belief_of(belief, self.rules, known, numbered=x is not None and not known.shuffled)

    def with_rules(
        self, rules: Any, x: Any = None, y: Any = None, *, anyway: bool = False
    ) -> "Explanation":
        """A copy with rules of your own, scored against the model on `x` or the kept samples.

        Args:
            rules: The table of `rules.to_csv` or `rules.to_frame`, edited or written anew: a
                frame, or the path of a CSV or Excel file. Or rules in words, one to a line.
        """
        from rulelens.extraction.own_rules import with_own_rules

        given = self._samples_for("Scoring") if x is None else self.observe(x, y, anyway=anyway)
        record = with_own_rules(self.record, rules, self.kept or given)
        if x is not None:
            record = scored(record, given, self.record.basis(given, as_test=True))
        return replace(self, record=record)

    def trace(
        self,
        x: Any = None,
        *,
        labels: Any = None,
        max_rules: int | None = None,
        max_conditions: int | None = None,
        method: Method | None = None,
        block: int | None = None,
        anyway: bool = False,
        n_jobs: int | None = None,
        client: Any = None,
        progress: bool | None = None,
    ) -> "Explanation":
        """Rules on the input itself: on pixels, block means or phrase lists.

        Args:
            x: The training samples. By default, those that the explanation has kept.
            max_rules: Simplify the rules of all parents together, down to so many.
            method: By default, the one that found the parents.
            block: The side of the blocks whose means are tested. By default, 1 on small images.
            client: A Dask client. Its workers run the model and trace the rules.
        """
        from rulelens.extraction.tracing import trace, tracing_options

        most = None if max_rules is None else whole("max_rules", max_rules, 1)
        if self.cut == INPUT:
            if (most or len(self.rules)) < len(self.rules):
                raise OptionError("These rules test the input already. Give max_rules to extract.")
            return self
        options = tracing_options(self.record, method, max_conditions)
        block = None if block is None else whole("block", block, 1)
        workers = Workers(n_jobs, client)
        with showing_progress(progress):
            activations = (
                self._samples_for("Tracing")
                if x is None
                else self._observer(anyway, workers).observe(x, labels)
            )
            record, activations = trace(self.record, activations, options, most, block, workers)
        return Explanation(record, activations.extractor, activations.bounded())

    def audit(
        self,
        x: Any = None,
        y: Any = None,
        *,
        protected: Any = None,
        anyway: bool = False,
        progress: bool | None = None,
    ) -> Audit:
        """What the model leans on; and, given labels, where it is wrong and what it misreads.

        Args:
            x: By default, the kept samples.
            protected: Columns whose groups are compared: names of columns of `x`, which the
                model need not take, or a map from a new name to a value for each sample.
        """
        from rulelens.audit.steps import audit

        with showing_progress(progress):
            activations = (
                self._samples_for("An audit") if x is None else self.observe(x, y, anyway=anyway)
            )
            return audit(self.record, activations, protected, x)

    def check(
        self,
        x: Any,
        y: Any = None,
        *,
        model: Any = None,
        min_fidelity: float | None = None,
        min_accuracy: float | None = None,
        max_shift: float | None = None,
        max_unknown: float | None = None,
        anyway: bool = False,
    ) -> Check:
        """What has changed since the rules were made, and whether that is within your limits.

        Args:
            model: A new model to hold against the rules, in place of their own.
            min_fidelity: The lowest share of samples on which the rules give the model's answer.
            min_accuracy: The lowest accuracy of the model. It needs `y`.
            max_shift: The highest population stability index of a column, a rule or the answers.
            max_unknown: By how much the share of a column's unknown categories may grow.
            anyway: Data that looks broken is listed, but does not fail the check.
        """
        from rulelens.audit.monitoring.steps import check

        limits = Limits(min_fidelity, min_accuracy, max_shift, max_unknown, anyway)
        return check(self.record, self.extractor, x, y, model, limits)

    def compare(
        self, later: "Explanation", x: Any, y: Any = None, *, anyway: bool = False
    ) -> Comparison:
        """Which rules and cues came, went or changed, as after a repair or a retraining."""
        from rulelens.audit.comparing import compare

        return compare(
            self.record,
            self.observe(x, y, anyway=anyway),
            later.record,
            later.observe(x, y, anyway=anyway),
        )

    def phrases(self, rule: int, data: Any = None) -> list[list[Phrase]]:
        """For each condition of a rule on text, every winning n-gram with its count.

        Under `>=` they are those of the covered texts; under `<`, those that it keeps out.
        """
        chosen = self.rules[whole("rule", rule, 0, len(self.rules) - 1)]
        return self.extractor.space.phrases(
            chosen,
            lambda: self._samples_for("Listing phrases") if data is None else self.observe(data),
        )

    @property
    def figures(self) -> "Figures":
        """Rules and features of an image network as matplotlib figures."""
        from rulelens.report.figures import Figures

        return Figures(self.record, self._samples_for("A figure"))

    def renamed(self, names: Mapping[int, str]) -> "Explanation":
        """A copy in which some features, by index, are called what you have found them to be."""
        return replace(self, record=replace(self.record, rules=renamed(self.rules, names)))

    def named(
        self, candidates: Iterable[str] | None = None, *, model: FilePath | None = None,
        progress: bool | None = None,
    ) -> "Explanation":  # fmt: skip
        """A copy whose image concepts have names, which a vision-language model suggests.

        A doubtful name is left off, and a name of your own stays. The first call downloads the
        model, about 800 MB. It runs on your machine, so no image leaves it.

        Args:
            candidates: Phrases to choose among, such as "a ruler". By default, a general list.
            model: A model like SigLIP or CLIP, as a folder or a name on the Hugging Face hub.
                By default, google/siglip-base-patch16-224.
        """
        from rulelens.naming.embedding import SIGLIP
        from rulelens.naming.suggesting import named

        with showing_progress(progress):
            rules = named(self.rules, self._samples_for("Naming"), candidates, model or SIGLIP)
        return replace(self, record=replace(self.record, rules=rules))

    def with_data(self, x: Any, y: Any = None, *, anyway: bool = False) -> "Explanation":
        """A copy that keeps a bounded choice of these samples, for local rules and pictures."""
        return replace(self, kept=self.observe(x, y, anyway=anyway).bounded())

    def save(self, path: FilePath) -> None:
        """Write the rule file. It holds no samples and no weights."""
        write_record(self.record, path)

    def report(
        self,
        path: FilePath,
        x: Any = None,
        y: Any = None,
        *,
        examples: bool = True,
        audit: Audit | None = None,
        anyway: bool = False,
    ) -> None:
        """Write one HTML file that opens offline. Test samples give it its scores and single cases.

        Without `examples`, the page holds no sample or part of one. An `audit` gets a section.
        """
        from rulelens.report.page import Extent, page
        from rulelens.report.samples import indexed

        if audit is not None:
            audit.require_of(self.record)
        test = None if x is None else self.observe(x, y, anyway=anyway)
        basis = "training" if test is None else self.record.basis(test, as_test=True)
        record = (
            self.record if test is None or basis == "training" else scored(self.record, test, basis)
        )
        kept, test = self.kept or (test and test.bounded()), test and indexed(test, x)
        write_text(path, page(record, kept, test, basis, Extent(examples), audit))

    def _repr_html_(self) -> str:
        from rulelens.report.html import framed
        from rulelens.report.notebook import cell
        from rulelens.report.page import Extent, page

        # Notebooks are saved and shared with their output, so this holds no samples.
        brief = Extent(examples=False, detailed=30, listed=300, traced=100)
        frame = framed(page(self.record, self.kept, None, "training", brief), 720)
        summary = self.summary()
        return cell(summary if summary.page else self.summary(brief.detailed), frame)

    def summary(self, rules: int | Literal["auto"] | None = "auto") -> Summary:
        """The scores, and so many rules: by default all of a page, or the ten widest. Print it."""
        reading = self.extractor.wiring.reading
        return Summary(self.record, self.scores, self.cut, rules, self.matches, reading)

    def observe(self, x: Any, y: Any = None, *, anyway: bool = False) -> Activations:
        """Samples with their features and the model's answers. Pass it on as `x`."""
        return self._observer(anyway).observe(x, y)

    def _observer(self, anyway: bool, workers: Workers = ALONE) -> Observer:
        return Observer(self.record, self.extractor, anyway, workers)

    def _samples_for(self, purpose: str) -> Activations:
        if self.kept is None:
            raise DataError(
                f"{purpose} needs samples, and a rule file holds none. "
                "Pass the training samples, or call with_data first."
            )
        return self.kept

    def __rich_console__(self, *_: Any) -> Iterator[Any]:
        yield self.summary()

    def __repr__(self) -> str:
        scores = self.scores
        return (
            f"<Explanation of {len(self.rules)} rules, "
            f"fidelity {scores.fidelity:.1%} on {scores.basis} samples>"
        )
