"""The lines of the smaller results: scores, rules, single findings, and any other dataclass."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from rich.console import RenderableType
from rich.text import Text

from rulelens.audit.cues import Cue
from rulelens.audit.findings import Proxy, Treatment, WeakSpot
from rulelens.data.dataset import Dataset
from rulelens.extraction.record import Sizes
from rulelens.features.activations import Activations
from rulelens.models.bands import Bands
from rulelens.models.cuts import Cut
from rulelens.report.audit import proxy_text, spot_text, treatment_text
from rulelens.report.measures import error_note, measured_on, measures
from rulelens.report.terminal import (
    finding,
    lined,
    lines,
    literal,
    points_text,
    rule_figures,
    table,
)
from rulelens.rules.concept import OwnConcepts
from rulelens.rules.feature import Feature
from rulelens.rules.model import Case, Decisions
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scorecard import instructions, sums, word_lists
from rulelens.rules.scores import Scores
from rulelens.rules.wording import class_text, number, percent, plural, premise, rule_text
from rulelens.runtime.viewable import Viewable

# A cell stays small enough to scroll past. A page of points is always whole.
MOST_RULES, MOST_ROWS = 100, 30
CASES = {
    Case.NONE: "no rule fires, so the closest decide",
    Case.AGREE: "all the rules that fire give one class",
    Case.CONFLICT: "rules of several classes fire, and vote",
    Case.ELSE: "no rule fires, so the ELSE decides",
    Case.SUM: "the points are added up",
}
Lines = Iterator[RenderableType]


@lines.register
def _fields(result: Viewable) -> Lines:
    """For a type that has no lines of its own."""
    if not is_dataclass(result):
        raise NotImplementedError(f"{type(result).__name__} has no view")
    values = {own.name: getattr(result, own.name) for own in fields(result) if own.repr}
    yield Text(type(result).__name__, "bold")
    rows = [(name, _value(own)) for name, own in values.items() if own is not None]
    yield table(("", ""), rows, left=2)


def _value(value: Any) -> Any:
    if isinstance(value, Viewable):
        return value
    if isinstance(value, Mapping):
        return table(("", ""), [(str(key), _value(own)) for key, own in value.items()], left=2)
    if isinstance(value, tuple):
        return table(("",), [(_value(own),) for own in value])
    return f"{value:.4g}" if isinstance(value, float) else str(value)


@lines.register
def _scores(scores: Scores) -> Lines:
    yield Text(f"The rules give the model's answer for {percent(scores.fidelity)}.", "bold")
    yield Text(f"Measured on {measured_on(scores)}.", "" if scores.held_out else "red")
    always = f"Always answering {class_text(scores.commonest.name)}"
    yield literal(f"{always} would do so for {percent(scores.baseline)}.")
    yield ""
    rows = [(name, percent(value), Text(text, "dim")) for name, value, text in measures(scores)]
    yield table(("", "", ""), rows, left=3)
    yield ""
    present = [own for own in scores.per_class if own.samples]
    many = len(present) > MOST_ROWS
    shown = sorted(present, key=lambda own: own.fidelity or 0)[:MOST_ROWS] if many else present
    counts = [(class_text(own.name), f"{own.samples:,}", percent(own.fidelity)) for own in shown]
    yield table(("the model says", "samples", "fidelity"), counts)
    if many:
        yield Text(f"Of {len(present):,} classes, these are matched least often.", "dim")
    if note := error_note(scores):
        yield literal(note, "dim")


@lines.register
def _rule(rule: Rule) -> Lines:
    features, class_names = rule.names or ({}, tuple(map(str, range(rule.label + 1))))
    text = rule_text(rule, lambda at: features.get(at) or Feature(f"feature {at}"), class_names)
    yield literal(text, "bold")
    if rule.stats.samples:
        yield Text(f"It {rule_figures(rule)}.", "dim")


@lines.register
def _rule_set(rules: RuleSet) -> Lines:
    yield from _votes(rules) if rules.start is None else _points(rules)


def _votes(rules: RuleSet) -> Lines:
    size = f"{plural(len(rules), 'rule')} with {plural(rules.size, 'condition')} in all"
    yield Text(size, "bold")
    rows = [
        (str(at), rules.describe(rule), f"{rule.stats.agreed:,} of {rule.stats.support:,}")
        for at, rule in enumerate(rules[:MOST_RULES])
    ]
    if rules.otherwise is not None:
        outcome = class_text(rules.class_names[rules.otherwise])
        rows.append(("", f"{'ELSE' if rows else 'ALWAYS'} {outcome}", ""))
    yield lined(("", "rule", "model agrees"), rows, 1)
    if more := len(rules[MOST_RULES:]):
        yield Text(f"... and {plural(more, 'more rule')}. print(rules) lists them all.", "dim")
    if rules and (counted := rules[0].stats.samples):
        kind = "held-out" if rules[0].held_out else "training"
        among = f"those of {plural(counted, f'{kind} sample')} on which a rule fires"
        yield Text(f'"Model agrees" is counted among {among}.', "dim")


def _points(rules: RuleSet) -> Lines:
    yield from map(literal, instructions(rules).split("\n"))
    for own in sums(rules):
        yield ""
        if len(rules.class_names) != 2:
            name = class_text(rules.class_names[own.label])
            yield literal(f"For {name}, start at {own.start}.", "bold")
        if (lists := word_lists(rules, own.points)) is not None:
            words = [(points_text(points), ", ".join(some)) for points, some in lists.items()]
            yield lined(("", ""), words, 1)
        elif own.points:
            rows = [
                (str(at), points_text(points), premise(rules[at], rules.feature) or "always")
                for at, points in own.points.items()
            ]
            yield lined(("line", "points", "if"), rows, 2)


@lines.register
def _decisions(found: Decisions) -> Lines:
    yield Text(f"Decisions for {plural(len(found.classes), 'sample')}", "bold")
    counts = Counter(found.cases.tolist()).most_common()
    yield lined(("samples", "how"), [(f"{n:,}", CASES[Case(case)]) for case, n in counts], 1)
    yield Text(f"classes: {np.array2string(found.classes, threshold=MOST_ROWS)}", "dim")


@lines.register
def _own_concepts(given: OwnConcepts) -> Lines:
    heading, *others = str(given).split("\n")
    yield Text(heading, "bold")
    yield from map(literal, others)


@lines.register
def _sizes(sizes: Sizes) -> Lines:
    rows = [
        (f"{own.size:,}", percent(own.fidelity), "chosen" * (own is sizes.chosen))
        for own in sorted((sizes.chosen, *sizes.others), key=lambda own: own.size)
    ]
    yield lined(("conditions", "fidelity", ""), rows, 2)
    yield Text(f"Measured on {measured_on(sizes)}.", "dim")


@lines.register
def _bands(bands: Bands) -> Lines:
    edges = ["", *map(number, bands.edges), ""]
    rows = zip(bands.class_names, edges, edges[1:], map(number, bands.typical), strict=False)
    yield table(("band", "from", "below", "typical value"), list(rows))


@lines.register
def _cut(cut: Cut) -> Lines:
    verdict = f"works, with {plural(cut.n_features, 'feature')}" + ", the default" * cut.default
    yield literal(f"{cut.name} ({cut.kind}): {verdict if cut.works else f'no: {cut.problem}'}")


@lines.register
def _dataset(data: Dataset) -> Lines:
    """No sample is shown, since a notebook is saved and shared with its outputs."""
    shape = getattr(data.inputs, "shape", None)
    size = f" of shape {tuple(shape)}" if shape else ""
    if isinstance(data.inputs, list):
        size = f" of {plural(len(data.inputs), 'sample')}"
    labels = "without" if data.labels is None else "with"
    yield Text(f"A dataset, {labels} labels. Its inputs: {type(data.inputs).__name__}{size}.")


@lines.register
def _activations(seen: Activations) -> Lines:
    labels = "without" if seen.labels is None else "with"
    features = plural(seen.extractor.space.n_features, "feature")
    yield Text(f"{plural(len(seen), 'observed sample')} of {features}, {labels} labels.")


@lines.register
def _cue(cue: Cue) -> Lines:
    rates = {
        "Another value changes the answer for": cue.effect,
        "Taking it out loses that class for": cue.removal,
        "Putting it in gains that class for": cue.insertion,
        "A sham edit changes the answer for": cue.sham,
    }
    said = [f"{words} {rate}." for words, rate in rates.items() if rate and rate.total]
    said += ["Too few answers turn to be sure of it."] * (not cue.confirmed)
    return finding(f"{cue.text}: {cue.direction}", " ".join(said))


@lines.register
def _weak_spot(spot: WeakSpot) -> Lines:
    return finding(f"IF {spot.text}", spot_text(spot))


@lines.register
def _treatment(found: Treatment) -> Lines:
    return finding(f"IF {found.text}", treatment_text(found))


@lines.register
def _proxy(proxy: Proxy) -> Lines:
    return finding(f"{proxy.column}, with strength {proxy.strength:.2f}", proxy_text(proxy))
