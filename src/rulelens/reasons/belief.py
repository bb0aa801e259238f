"""One rule that a person believes of the model, tried on real and on made-up samples."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rulelens.errors import DataError
from rulelens.features.activations import Activations
from rulelens.reasons.anchor import rate_as_dict, share_text
from rulelens.reasons.asking import answered
from rulelens.reasons.fields import Field
from rulelens.reasons.population import FEWEST_ROWS, MOST_COLUMNS, Subject, population_of
from rulelens.rules.condition import Condition
from rulelens.rules.parsing import Parser
from rulelens.rules.rate import Rate
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.wording import class_text, plural
from rulelens.runtime.viewable import Viewable

MOST_FORCED, MOST_EXAMPLES, NAMED_EXCEPTIONS = 2000, 5, 10


@dataclass(frozen=True, repr=False)
class Belief(Viewable):
    """How often the model does what a rule says. Each rate counts the answers that agree.

    Attributes:
        text: The rule, as it was understood.
        answer: The name of its class.
        real: Among the samples that fit the rule.
        others: Among those that do not, for comparison.
        forced: For a table: among rows that were made to fit, with real values.
        at_bounds: The same, where each number only just fits.
        exceptions: The places in the data of the samples that fit and get another class.
        made_up: A few made-up rows that do so, as the model takes them. None without any.
    """

    text: str
    answer: str
    real: Rate
    others: Rate
    exceptions: tuple[int, ...] = ()
    forced: Rate = field(default_factory=Rate)
    at_bounds: Rate = field(default_factory=Rate)
    made_up: Any = field(default=None, compare=False)

    @property
    def holds(self) -> bool | None:
        """Whether no exception was found. None if nothing could be tried."""
        tried = self.real + self.forced + self.at_bounds
        return tried.count == tried.total if tried.total else None

    @property
    def verdict(self) -> str:
        """The outcome in a sentence."""
        if self.holds is None:
            return "Not tested: no sample fits the rule."
        if self.holds:
            tried = self.real + self.forced + self.at_bounds
            return f"No exception was found among {plural(tried.total, 'sample')}."
        if missed := self.real.total - self.real.count:
            fitting = f"{self.real.total:,} real samples that fit"
            return f"Not always: it fails for {missed:,} of the {fitting}."
        if not self.real.total:
            return "Not always: no real sample fits it, and some made-up ones break it."
        return "Not always: no real sample breaks it, but made-up ones do."

    @property
    def rows(self) -> list[tuple[str, str]]:
        """The rates as a table, with its heading."""
        rates = {
            "real, that fit": self.real,
            "made to fit": self.forced,
            "made to only just fit": self.at_bounds,
            "real, that do not fit": self.others,
        }
        found = [(name, share_text(own)) for name, own in rates.items() if own.total]
        return [("samples", f"the model says {class_text(self.answer)} for"), *found]

    @property
    def note(self) -> str:
        listed = ", ".join(map(str, self.exceptions[:NAMED_EXCEPTIONS]))
        more = ", ..." if self.exceptions[NAMED_EXCEPTIONS:] else "."
        return f"Exceptions, counted from 0: {listed}{more}" if listed else ""

    def as_dict(self) -> dict[str, Any]:
        """As plain data, for JSON."""
        rates = ("real", "others", "forced", "at_bounds")
        return {
            "text": self.text, "holds": self.holds, "verdict": self.verdict,
            **{name: rate_as_dict(getattr(self, name)) for name in rates},
            "exceptions": list(self.exceptions),
        }  # fmt: skip

    def __repr__(self) -> str:
        return f"<Belief {self.text}. {self.verdict}>"


def belief_of(text: str, rules: RuleSet, known: Activations, numbered: bool) -> Belief:
    """`numbered` says whether the user knows the samples by their places."""
    columns = known.extractor.modality.column_features(known.extractor)
    population = None
    if columns and columns.n_features <= MOST_COLUMNS:
        population = population_of(rules, known)
        rules, known = population.rules, population.known
    else:
        rules = known.extractor.space.with_untested(rules, known)
    parsed = Parser(rules, known.features).rule(text)
    if parsed.label is None or parsed.points is not None:
        raise DataError("A belief ends with THEN and a class, as in: IF age >= 30 THEN yes")
    rule = Rule(parsed.label, parsed.conditions)
    fits, agrees = rule.fires(known.features), known.classes == rule.label
    found = Belief(
        rules.describe(rule), rules.class_names[rule.label], Rate.of(agrees[fits]),
        Rate.of(agrees[~fits]), tuple(np.flatnonzero(fits & ~agrees).tolist()) * numbered,
    )  # fmt: skip
    if population is None or len(known) < FEWEST_ROWS:
        return found
    return _forced(found, rule, population.around(known.only(np.array([0]))))


def _forced(found: Belief, rule: Rule, subject: Subject) -> Belief:
    """Few real rows may fit, and those may get the class for some other reason."""
    population, rng = subject.population, np.random.default_rng(0)
    rows = rng.permutation(population.rows)[:MOST_FORCED]
    edges, bounded = rows.copy(), False
    for at, own in enumerate(population.fields):
        if not (tests := [c for c in rule.conditions if c.feature in own.columns]):
            continue
        real, ends = own.cells[_passes(own, tests, own.cells)], _ends(own, tests)
        if not len(real) and not len(ends):
            return found
        outside = ~_passes(own, tests, rows[:, at])
        rows[outside, at] = rng.choice(real if len(real) else ends, outside.sum())
        edges[:, at] = rng.choice(ends, len(rows)) if len(ends) else rows[:, at]
        bounded |= bool(len(ends))
    tried = np.concatenate([rows, edges] if bounded else [rows])
    (classes,) = answered(subject.sample.extractor.network, subject.classes(tried))
    forced, at_bounds = (
        Rate.of(part[part >= 0] == rule.label) for part in np.split(classes, [len(rows)])
    )
    broken = tried[(classes >= 0) & (classes != rule.label)][:MOST_EXAMPLES]
    made_up = subject.decoded(broken) if len(broken) else None
    return replace(found, forced=forced, at_bounds=at_bounds, made_up=made_up)


def _passes(own: Field, tests: Sequence[Condition], values: np.ndarray) -> np.ndarray:
    cells = values[:, None] == np.arange(len(own.columns)) if own.columns[1:] else values[:, None]
    return np.all([c.holds(cells[:, own.columns.index(c.feature)] * 1.0) for c in tests], axis=0)


def _ends(own: Field, tests: Sequence[Condition]) -> np.ndarray:
    """The numbers that only just pass: a lower bound itself, and the last below an upper one."""
    if not own.numeric or own.feature.flag:
        return np.empty(0)
    whole, known, ends = not (own.present % 1).any(), np.r_[own.ladder, own.present], []
    for test in tests:
        if test.op == ">=":
            ends.append(np.ceil(test.threshold) if whole else test.threshold)
        elif test.op == "<" and (below := known[known < test.threshold]).size:
            ends.append(below.max())
    return np.array(ends)[_passes(own, tests, np.array(ends))]
