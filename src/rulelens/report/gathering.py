"""Gathering what a report shows."""

from dataclasses import dataclass, replace

import numpy as np

from rulelens.audit.findings import Audit
from rulelens.data.samples import spread
from rulelens.extraction.record import Record
from rulelens.features.activations import Activations
from rulelens.features.pixels.space import Pixels
from rulelens.reasons.explaining import explain
from rulelens.report.cards import Cards
from rulelens.report.content import Content, Level, RuleCard, SampleCard
from rulelens.report.page import render
from rulelens.rules.model import Case
from rulelens.rules.scores import Basis, widest_first
from rulelens.runtime.progress import task


@dataclass(frozen=True)
class Extent:
    """How much a page holds. It stays small enough to mail, however many rules there are."""

    examples: bool = True
    detailed: int = 150
    listed: int = 5000
    traced: int = 800
    samples_in_a_group: int = 5


def page(
    record: Record,
    kept: Activations | None,
    test: Activations | None,
    basis: Basis,
    extent: Extent,
    audit: Audit | None = None,
) -> str:
    """`kept` gives the pictures. Single samples come from `test`, whose `basis` is given."""
    top, viewer = record.parent or record, record.extractor.modality.viewer
    activations = kept and (kept.through(top.extractor.space) if record.parent else kept)
    shown = test or kept
    shown = (
        shown.through(activations.extractor.space)
        if shown and activations and record.parent
        else shown
    )
    cards = Cards(top.rules, viewer, activations, extent.examples, shown)
    detailed = set(widest_first(top.rules, extent.detailed))
    listed = sorted(widest_first(top.rules, extent.listed))
    with task("Writing the report", len(listed) + 1) as advance:
        made = []
        for number in listed:
            made.append(cards.full(number) if number in detailed else cards.plain(number))
            advance(1)
        if record.parent:
            made = _with_traced(
                made, record, Cards(record.rules, viewer, kept, extent.examples), extent
            )
        samples: tuple[SampleCard, ...] = ()
        if extent.examples and activations and shown:
            samples = _samples(top, activations, shown, extent.samples_in_a_group, test is not None)
        content = Content(
            kind="image" if top.extractor.geometry else "text" if top.extractor.words else "table",
            levels=tuple(_level(own) for own in (record.parent, record) if own),
            cards=tuple(made),
            features=cards.features(),
            samples=samples,
            origin={"test": "test ", "training": "training "}.get(basis, ""),
            examples="left out" if not extent.examples else "shown" if kept else "not at hand",
            detailed=len(detailed),
            audit=audit,
            facts=_facts(record),
        )
        return render("page.html", page=content)


def _with_traced(
    made: list[RuleCard], record: Record, cards: Cards, extent: Extent
) -> list[RuleCard]:
    children: dict[int | None, list[int]] = {}
    for number, rule in enumerate(record.rules):
        children.setdefault(rule.parent, []).append(number)
    each = (
        len(record.rules)
        if len(record.rules) <= extent.traced
        else max(4, extent.traced // len(made))
    )
    room, found = extent.traced, []
    for card in made:
        own = children.get(card.number, [])[: min(each, room)]
        room -= len(own)
        found.append(
            replace(card, match=record.matches[card.number], traced=tuple(map(cards.pictured, own)))
        )
    return found


def _samples(
    record: Record, activations: Activations, shown: Activations, count: int, numbered: bool
) -> tuple[SampleCard, ...]:
    """A few of each kind, so that the failures are as easy to see as the successes."""
    rules, observed = record.rules, shown.observed
    decisions = rules.decide(observed.features)
    cases, same, labels = decisions.cases, decisions.classes == observed.classes, observed.labels
    groups = {
        "The rules explain the model's answer": (cases == Case.AGREE) & same,
        "The model is wrong": np.zeros(len(same), bool)
        if labels is None
        else labels != observed.classes,
        "The rules contradict the model": (cases == Case.AGREE) & ~same,
        "The rules conflict": cases == Case.CONFLICT,
        "No rule fires": cases == Case.NONE,
    }
    free, cards = np.ones(len(same), bool), []
    for group, members in groups.items():
        rows = np.flatnonzero(members & free)
        for row in rows[spread(len(rows), count)].tolist():
            free[row] = False
            reason = explain(
                rules,
                shown.only(np.array([row])),
                lambda: activations,
                lambda: activations.extractor.space.filters(activations),
            )
            label = None if labels is None else rules.class_names[labels[row]]
            name = shown.names[row] if shown.names else str(row) * numbered
            cards.append(SampleCard(name, group, label, reason))
    return tuple(cards)


def _level(record: Record) -> Level:
    route, view = record.extractor, record.extractor.view
    if isinstance(view, Pixels):
        subject = "pixels" if view.block == 1 else "blocks of pixels"
    elif route.words:
        subject = "lists of phrases" if view else "kinds of phrase"
    else:
        subject = (
            "columns" if view else "patterns" if route.geometry else "the model's inner features"
        )
    return Level(subject, record.rules, record.held_out or record.training, record.curve)


def _facts(record: Record) -> tuple[tuple[str, str], ...]:
    options, wiring = (record.parent or record).options, record.extractor.wiring
    given = {
        name: value
        for name, value in vars(options).items()
        if value and name not in ("method", "seed")
    }
    if wiring.threshold is not None:
        given["threshold"] = wiring.threshold
    if wiring.scaling and wiring.scaling != type(wiring.scaling)():
        given |= {name: value for name, value in vars(wiring.scaling).items() if value}
    return (
        ("Model fingerprint", record.model.short),
        *([("Outputs", wiring.reading)] if wiring.reading else []),
        ("Input shape", " x ".join(map(str, wiring.input_shape))),
        ("Cut", f"{wiring.cut} ({wiring.n_features:,} features)"),
        (
            "Method",
            options.method + (f", traced by {record.options.method}" if record.parent else ""),
        ),
        (
            "Options",
            ", ".join(f"{name} = {value}" for name, value in given.items()) or "the defaults",
        ),
        ("Seed", str(options.seed)),
        ("Samples searched", f"{record.training.samples:,}"),
        ("Versions", ", ".join(f"{name} {version}" for name, version in record.versions.items())),
    )
