"""The second question of a report, how far the rules hold, with their weaknesses in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rulelens.extraction.record import Record, Sizes
from rulelens.features.activations import Activations
from rulelens.report.measures import measured_on, time_note
from rulelens.report.one_page import MOST_CLASSES, Choice, OnePage
from rulelens.rules.rate import Rate
from rulelens.rules.scores import Scores
from rulelens.rules.wording import class_text, percent, plural

# Below this fidelity, in all or for one class, the rules are only a rough likeness.
ROUGH = 0.85
# A class is named as weak only if it does this much worse than the whole.
WORSE = 0.03
# With an interval as wide as this, the fidelity is hardly known.
UNCERTAIN = 0.15
# If the vote settles more than this share, the rules that fire say little by themselves.
OFTEN_VOTED = 0.2
MOST_NAMED, MOST_MISSED = 5, 3
BASES = {
    "test": "{} from test data, which had no part in making {}",
    "held back": "{} that were set aside, and had no part in making {}",
    "training": "{} from which {} was made",
    "mixed": "{}, from some of which {} was made",
}


@dataclass(frozen=True)
class Trust:
    page: OnePage
    """Of the rules that the report is about, whether or not they are read whole."""
    whole: bool
    traced: Record | None
    test: Activations | None
    """The samples of the scores, if they are at hand."""

    @property
    def scores(self) -> Scores:
        return self.page.scores

    @property
    def name(self) -> str:
        return "the page" if self.whole else "the rule set"

    @property
    def fidelity(self) -> Rate:
        return _rate(self.scores.fidelity, self.scores.samples)

    def samples(self, scores: Scores | Sizes) -> str:
        """Which samples some figures were counted on."""
        if self.page.record.written:
            return measured_on(scores, True, self.page.noun)
        return BASES[scores.basis].format(plural(scores.samples, self.page.noun), self.name)

    @property
    def choices(self) -> dict[str, list[Choice]]:
        found = self.page.compared(self.samples)
        if self.traced:
            scores, subject = self.traced_scores, self.traced.extractor.space.subject
            name = f"{plural(len(self.traced.rules), 'rule')} traced to {subject}"
            found.setdefault(self.samples(scores), []).append(Choice(name, scores.fidelity))
        return found

    @property
    def traced_scores(self) -> Scores:
        assert self.traced
        return self.traced.scores

    @cached_property
    def classes(self) -> list[tuple[str, Rate]]:
        """For each answer of the model, how often the rules give it too."""
        return [
            (class_text(own.name), _rate(own.fidelity or 0, own.samples))
            for own in self.page.classes
        ]

    @property
    def misses(self) -> str:
        """For the few classes that are matched least often, in one sentence."""
        if self.scores.fidelity == 1:
            return ""
        worst = sorted(self.classes, key=lambda own: own[1].share)[:MOST_MISSED]
        counts = (f"{r.total - r.count:,} of {r.total:,} for {name}" for name, r in worst)
        most = " most often" * (len(worst) < len(self.classes))
        return f"It misses these answers of the model{most}: {', '.join(counts)}."

    @property
    def notes(self) -> list[str]:
        """A chart says of other rules than a page's how often they must vote."""
        return self.page.notes if self.whole else self.page.notes[:-1]

    @cached_property
    def errors(self) -> list[tuple[str, Rate, str]]:
        """For each true label: the model's errors, and its commonest wrong answer. Worst first."""
        if self.test is None or (labels := self.test.labels) is None:
            return []
        found = []
        for label in np.unique(labels).tolist():
            given = self.test.classes[labels == label]
            wrong = given[given != label]
            instead = self.page.name(int(np.bincount(wrong).argmax())) if len(wrong) else ""
            found.append((self.page.name(label), Rate.of(given != label), instead))
        return sorted(found, key=lambda own: -own[1].share)[:MOST_CLASSES]

    @cached_property
    def weaknesses(self) -> list[str]:
        """The gravest first."""
        late = filter(None, [time_note(self.page.record)])
        return [*self._unfounded(), *late, *self._untraced(), *self._rough(), *self._unspoken()]

    def _unfounded(self) -> Iterator[str]:
        scores, noun, (low, high) = self.scores, self.page.noun, self.fidelity.interval()
        baseline = self.page.baseline
        if not scores.held_out:
            yield (
                f"These figures flatter {self.name}: it was made from "
                f"{'some of ' * (scores.basis == 'mixed')}the {noun}s that it was checked on."
            )
        if baseline.fidelity == 1:
            yield f"The model gives one answer for all these {noun}s, so they check no other class."
        elif low <= baseline.fidelity:
            how = "no better" if scores.fidelity <= baseline.fidelity else "not clearly better"
            yield f"{self.name.capitalize()} does {how} than {baseline.name}."
        if high - low > UNCERTAIN:
            yield (
                f"With only {plural(scores.samples, noun)} to check on, the true share of equal "
                f"answers may be anywhere from {low:.0%} to {high:.0%}."
            )

    def _untraced(self) -> Iterator[str]:
        if self.traced and (failed := sum(not own.expressed for own in self.traced.matches)):
            subject = self.traced.extractor.space.subject
            yield (
                f"Rules on {subject} cannot express {failed:,} of the "
                f"{plural(len(self.traced.matches), 'rule')}, so do not rely on what those were "
                "traced to."
            )

    def _rough(self) -> Iterator[str]:
        limit = min(ROUGH, self.fidelity.share - WORSE)
        weak = sorted((o for o in self.classes if o[1].share < limit), key=lambda o: o[1].share)
        if self.fidelity.share < ROUGH:
            yield (
                f"{self.name.capitalize()} is only a rough likeness: it gives another answer than "
                f"the model for {percent(1 - self.fidelity.share)} of the {self.page.noun}s."
            )
        if weak:
            (name, rate), *others = weak
            too = f" It is weak for {_listed([own for own, _ in others])} too." * bool(others)
            yield f"Where the model says {name}, {self.name} agrees for only {rate}.{too}"

    def _unspoken(self) -> Iterator[str]:
        scores, those = self.scores, f"{self.page.noun}s"
        if unseen := [class_text(own.name) for own in scores.per_class if not own.samples]:
            yield f"The model never says {_listed(unseen)} for these {those}, so that is unchecked."
        if not self.page.votes or scores.coverage is None:
            return
        if bare := [class_text(o.name) for o in scores.per_class if o.samples and not o.rules]:
            yield f"No rule gives {_listed(bare)}, although the model does."
        if (voted := 1 - scores.coverage + (scores.conflicts or 0)) > OFTEN_VOTED:
            yield (
                f"For {percent(voted)} of the {those}, no rule applies or rules of several classes "
                "do. A vote then decides, which you cannot work out by hand."
            )


def _rate(share: float, total: int) -> Rate:
    return Rate(round(share * total), total)


def _listed(names: list[str]) -> str:
    """
    >>> _listed(list("ab")), _listed(list("abcdefg"))
    ('a, b', 'a, b, c, d, e and 2 more')
    """
    more = len(names) - MOST_NAMED
    return ", ".join(names[:MOST_NAMED]) + f" and {more:,} more" * (more > 0)
