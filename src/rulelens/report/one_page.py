"""Rules that are read whole, as one page: its words and figures, for the terminal and HTML."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from rulelens.extraction.record import Record, Sizes
from rulelens.report.concepts import concepts
from rulelens.report.measures import measured_on
from rulelens.rules.model import Vote
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scorecard import Sum, instructions, is_word_list, sums, word_lists
from rulelens.rules.scores import ClassScores, Scores
from rulelens.rules.wording import class_text, clauses, percent, plural

MOST_CLASSES = 20
VOTE = (
    "A line that holds gives its class. Where lines of several classes hold, or none does, they "
    "vote:\nlines that often hold count more than rare ones, and near misses more than clear ones."
)
# Where no rule need fire, these say nothing of how the page does.
OF_A_VOTE = ("coverage", "explained", "conflicts")


@dataclass(frozen=True)
class Block:
    """The lines that speak of one class. Each has its points, if any, by its rule's number."""

    label: int
    heading: str
    """Empty where the instructions say it all."""
    lines: dict[int, int | None]


@dataclass(frozen=True)
class Choice:
    """A way to guess the model's answer, and how often that is right."""

    name: str
    fidelity: float
    chosen: bool = False
    rough: bool = False

    @property
    def share(self) -> str:
        return f"{'about ' * self.rough}{percent(self.fidelity)}"


@dataclass(frozen=True)
class OnePage:
    record: Record
    scores: Scores

    @staticmethod
    def of(record: Record, scores: Scores) -> "OnePage | None":
        """None for rules that were given no size, and each of which stands by itself."""
        page = OnePage(record, scores)
        return None if page.votes and record.options.size is None else page

    @property
    def rules(self) -> RuleSet:
        return self.record.rules

    @property
    def adds(self) -> bool:
        return self.rules.start is not None

    @property
    def votes(self) -> bool:
        return isinstance(self.rules.model, Vote)

    @property
    def noun(self) -> str:
        return self.record.extractor.modality.viewer.noun

    @cached_property
    def unit(self) -> str:
        """What its size counts."""
        return "word" if is_word_list(self.rules) else "condition"

    def words(self, block: Block) -> dict[int, list[str]] | None:
        """For a word list, the words of a block by their points."""
        return word_lists(self.rules, block.lines)

    @property
    def title(self) -> str:
        size = plural(self.rules.size, self.unit)
        if self.unit == "word":
            return f"How this model decides, in {size}"
        return f"How this model decides, in {size} on {self.record.extractor.space.subject}"

    @property
    def instructions(self) -> list[str]:
        rules = self.rules
        if rules.otherwise is None:
            return (VOTE if self.votes else instructions(rules)).splitlines()
        given, otherwise = map(self.name, (rules[0].label, rules.otherwise))
        return [f"If any line holds, the answer is {given}.", f"If none does, it is {otherwise}."]

    @property
    def blocks(self) -> list[Block]:
        if self.adds:
            return [Block(own.label, self._start(own), {**own.points}) for own in sums(self.rules)]
        lines: dict[int, dict[int, int | None]] = {}
        for number, rule in enumerate(self.rules):
            lines.setdefault(rule.label, {})[number] = None
        return [Block(at, f"For {self.name(at)}" * self.votes, lines[at]) for at in sorted(lines)]

    @property
    def key(self) -> list[str]:
        """What the words and figures of the lines mean."""
        rules, noun = self.rules, self.noun
        found = [self.record.introduction]
        if models := {own.suggested_by for own in concepts(rules).values() if own.suggested}:
            found.append(f"Names were suggested by {', '.join(sorted(models))}, and may be wrong.")
        if self.unit == "word":
            return [*found, "Among words of equal points, the commonest come first."]
        if any(own.test for rule in rules for own in clauses(rule, rules.feature)):
            found.append("The exact test is in square brackets.")
        if any(c.size > 1 for rule in rules for c in rule.conditions):
            found.append("A list of names counts as one condition for every three.")
        written = self.record.written
        known = plural(rules[0].training.samples, noun) if written else f"the training {noun}s"
        found.append(f'"Holds for" is the share of {known} that meet a line.')
        if not self.adds:
            unseen = f"held-out {noun}s, which had no part in making the lines"
            unseen = f"the {noun}s that were scored" if written else unseen
            among = unseen if rules[0].held_out else "them too"
            found.append(f'"Model agrees" is counted on {among}.')
        return list(filter(None, found))

    @property
    def baseline(self) -> Choice:
        name = f"always answering {class_text(self.scores.commonest.name)}"
        return Choice(name, self.scores.baseline)

    @property
    def choices(self) -> dict[str, list[Choice]]:
        return self.compared(lambda scores: measured_on(scores, self.record.written))

    def compared(self, samples: Callable[[Scores | Sizes], str]) -> dict[str, list[Choice]]:
        """For each set of samples, in words, what was measured on it."""
        found = {samples(self.scores): [self._own(self.scores.fidelity), self.baseline]}
        if sizes := self.record.sizes:
            found.setdefault(samples(sizes), [self._own(sizes.chosen.fidelity)]).extend(
                Choice(f"a page of {plural(own.size, self.unit)}", own.fidelity, rough=True)
                for own in sizes.others
                if own.size
            )
        return found

    @property
    def classes(self) -> list[ClassScores]:
        """Those that the model gave. Of many, the ones on which the page does worst."""
        present = [own for own in self.scores.per_class if own.samples]
        if len(present) > MOST_CLASSES:
            return sorted(present, key=lambda own: own.fidelity or 0)[:MOST_CLASSES]
        return present

    @property
    def warning(self) -> str:
        those = plural(self.scores.samples, self.noun)
        if self.baseline.fidelity == 1:
            return f"The model gives one answer for all {those}, so they check no other class."
        if self.scores.fidelity > self.baseline.fidelity:
            return ""
        return f"On the {those}, the page does no better than {self.baseline.name}."

    @property
    def notes(self) -> list[str]:
        """What else a reader should know of the scores."""
        scores, those, found = self.scores, f"the {plural(self.scores.samples, self.noun)}", []
        if (present := sum(bool(own.samples) for own in scores.per_class)) > MOST_CLASSES:
            found.append(f"Of {present:,} classes, these {MOST_CLASSES} are matched least often.")
        if self.votes and scores.coverage is not None:
            found.append(
                f"For {percent(1 - scores.coverage)} of {those} no line holds, and for "
                f"{percent(scores.conflicts)} lines of several classes do."
            )
        return found

    def name(self, label: int) -> str:
        return class_text(self.rules.class_names[label])

    def scores_as_dict(self) -> dict[str, Any]:
        """With the baseline, and without the measures that this kind of page does not have."""

        def meant(values: dict[str, Any]) -> dict[str, Any]:
            idle = () if self.votes else OF_A_VOTE
            return {k: v for k, v in values.items() if v is not None and k not in idle}

        scores = self.scores
        return meant({"held_out": scores.held_out, **asdict(scores)}) | {
            "per_class": [meant(asdict(own)) for own in scores.per_class],
            "baseline": {"class": scores.commonest.name, "fidelity": scores.baseline},
        }

    def as_dict(self) -> dict[str, Any]:
        """What it has beyond its rules and their scores."""
        record, rules = self.record, self.rules
        found: dict[str, Any] = {
            "features": record.extractor.space.subject,
            "method": record.options.method,
            "size": rules.size,
            "instructions": " ".join(self.instructions),
        }
        if rules.start is not None:
            found["start"] = dict(zip(rules.class_names, rules.start, strict=True))
        if rules.otherwise is not None:
            found["otherwise"] = rules.class_names[rules.otherwise]
        return found | ({"sizes": asdict(record.sizes)} if record.sizes else {})

    def _start(self, own: Sum) -> str:
        if len(self.rules.class_names) == 2:
            return ""
        more = "" if own.points else ", with no lines to add"
        return f"For {self.name(own.label)}, start at {own.start}{more}"

    def _own(self, fidelity: float) -> Choice:
        name = f"this page of {plural(self.rules.size, self.unit)}"
        if OnePage.of(self.record, self.scores) is None:
            name = f"this set of {plural(len(self.rules), 'rule')}"
        return Choice(name, fidelity, chosen=True)
