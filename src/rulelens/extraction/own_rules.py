"""Rules that a person wrote or edited, read into a record and counted on the model."""

import csv
import io
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rulelens.data.tables.cells import as_cell, sheet_cells, text_cells
from rulelens.data.tables.columns import as_frame, is_frame
from rulelens.data.text_files import read_text
from rulelens.errors import DataError, LimitError
from rulelens.extraction.record import Record
from rulelens.features.activations import Activations
from rulelens.options import MOST_CONDITIONS, Options
from rulelens.rules.exports.table import inert
from rulelens.rules.model import Otherwise, Points, RuleModel, Vote
from rulelens.rules.parsing import Parsed, Parser
from rulelens.rules.rule import MOST_POINTS, Rule
from rulelens.rules.scores import curve, rule_stats, score
from rulelens.rules.spelling import folded, spelling_key

MOST_RULES, MOST_BYTES = 20_000, 2**25
SENTENCE = re.compile(r"\s*(if|always|else|start)\s", re.IGNORECASE)
KEYWORD = re.compile(r"(else|start)(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Row:
    """One line as it was written, and where."""

    place: str
    text: str
    label: str = ""
    points: str = ""
    number: str = ""


def with_own_rules(record: Record, source: Any, counted: Activations) -> Record:
    """The record with other rules, which are counted on these samples."""
    space, observed = counted.extractor.space, counted.observed
    known = space.with_untested(record.rules, counted)
    rules, model = _read(rows_of(source), Parser(known, counted.features))
    # A vote is weighed by the counts, so a table that only lost rows keeps those that it had.
    earlier = {_key(rule): replace(rule, held_out=None, parent=None) for rule in record.rules}
    unedited = all(_key(rule) in earlier for rule in rules)
    whole = unedited and len(rules) == len(record.rules)
    if isinstance(model, Vote) and len(known.class_names) == 2 and not whole:
        labels = {rule.label for rule in rules}
        model = model if len(labels) > 1 else Otherwise(1 - labels.pop())
    tested = {own.feature: known.feature(own.feature) for rule in rules for own in rule.conditions}
    named = {at: own for at, own in tested.items() if at in known.features}
    made = replace(
        known, rules=tuple(rules), model=model, features={**record.rules.features, **named}
    )
    counts = zip(rules, rule_stats(made, observed), strict=True)
    rules = [earlier[_key(r)] if unedited else replace(r, training=own) for r, own in counts]
    made = space.described(replace(made, rules=tuple(rules)), counted)
    scores = score(made, observed, "training")
    modality = record.extractor.modality.watching(made.tested, counted)
    return replace(
        record, rules=made, training=scores, held_out=None, curve=curve(made, observed, scores),
        options=Options("compact" if made.start is None else "points", seed=record.options.seed),
        extractor=replace(record.extractor, modality=modality), parent=None, matches=(),
        sizes=None, broken_cues=(), cut_short=(), own_concepts=None, written=True,
    )  # fmt: skip


def is_sentence(source: Any) -> bool:
    """Whether it is the words of rules, and no file's name."""
    return isinstance(source, str) and bool(SENTENCE.match(source)) and not os.path.isfile(source)  # noqa: PTH113


def rows_of(source: Any) -> list[Row]:
    if is_frame(source):
        frame = as_frame(source).astype(object)
        cells = [frame.columns, *frame.where(frame.notna(), None).to_numpy()]
        rows = _table([list(map(as_cell, row)) for row in cells], lambda at: f"Row {at}")
    elif is_sentence(source):
        rows = _sentences(source.splitlines(), "Line")
    elif isinstance(source, str) and "\n" in source:
        rows = _table(list(csv.reader(io.StringIO(source))), lambda at: f"Row {at}")
    elif isinstance(source, str | os.PathLike):
        rows = _file(Path(source))
    elif isinstance(source, Sequence) and all(isinstance(line, str) for line in source):
        rows = _sentences(source, "Rule")
    else:
        raise DataError("Give rules as a file's path, a DataFrame, a text or a list of texts.")
    if len(rows) > MOST_RULES:
        raise LimitError(f"Up to {MOST_RULES:,} rules can be read, but there are {len(rows):,}.")
    return rows


def _file(path: Path) -> list[Row]:
    if not os.path.isfile(path):  # noqa: PTH113
        raise DataError(f"There is no file {str(path)[:200]!r}. A rule in words starts with IF.")
    if path.stat().st_size > MOST_BYTES:
        raise LimitError(f"{path} is larger than the {MOST_BYTES >> 20} MB that rules may take.")
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        cells = sheet_cells(path)
    elif SENTENCE.match(text := re.sub(r"(?m)^#.*", "", read_text(path))):
        return _sentences(text.splitlines(), f"{path}, line")
    else:
        cells = text_cells(path)
    return _table(cells.rows, cells.place)


def _sentences(lines: Sequence[str], place: str) -> list[Row]:
    rows = (Row(f"{place} {at}", line.strip()) for at, line in enumerate(lines, 1))
    return [row for row in rows if row.text and not row.text.startswith("#")]


def _table(cells: Sequence[list[str]], place: Callable[[int], str]) -> list[Row]:
    """Any title above the heading is passed over, and so are the columns of figures."""
    head = next((at for at, row in enumerate(cells) if "text" in map(folded, row)), None)
    if head is None:
        raise DataError("A table of rules needs a column 'text' with the words of each rule.")
    names, found = list(map(folded, cells[head])), []
    if twice := [name for name in ("text", "class", "points") if names.count(name) > 1]:
        raise DataError(f"The table of rules has two columns {twice[0]!r}. Remove one.")
    for at, row in enumerate(cells[head + 1 :], head + 1):
        named = dict(zip(names, map(_bare, row), strict=False))
        text, label, points = (named.get(name, "") for name in ("text", "class", "points"))
        if text or label or points:
            found.append(Row(place(at), text, label, points, named.get("rule", "")))
    return found


def _bare(cell: str) -> str:
    """Without the apostrophe that kept it from being a formula."""
    return (cell[1:] if cell == inert(cell[1:]) else cell).strip()


def _read(rows: list[Row], parser: Parser) -> tuple[list[Rule], RuleModel]:
    lines = list(_lines(rows, parser))
    rules = [rule for _, kind, rule in lines if not kind]
    starts, ends = ([rule for _, kind, rule in lines if kind == k] for k in ("start", "else"))
    if not rules:
        raise DataError("There are no rules. Write one such as: IF age >= 30 THEN yes")
    if starts or any(rule.points is not None for rule in rules):
        for row, kind, rule in lines:
            if kind == "else":
                raise DataError(f"{row.place}: points are added up, so they have no ELSE.")
            if rule.points is None or abs(rule.points) > (10**6 if kind else MOST_POINTS):
                raise DataError(
                    f"{row.place}: with points, each line needs some from -{MOST_POINTS} to "
                    f"{MOST_POINTS}, as in 'THEN +2 for {parser.rules.class_names[-1]}'."
                )
        classes = range(len(parser.rules.class_names))
        return rules, Points(
            tuple(sum(own.points or 0 for own in starts if own.label == at) for at in classes)
        )
    model = Otherwise(ends[0].label) if ends else Vote()
    if ends[1:] or not model.fits(rules, len(parser.rules.class_names)):
        raise DataError(
            "There may be one ELSE, after rules that all give one other class. Leave it out, and "
            "the rules that come closest decide where none fires."
        )
    return rules, model


def _lines(rows: list[Row], parser: Parser) -> Iterator[tuple[Row, str, Rule]]:
    """Each with its kind: "start", "else", or nothing for a rule."""
    for row in rows:
        try:
            if not row.text:
                raise DataError("The rule has no text. Write its conditions, or delete the row.")
            keyword = KEYWORD.fullmatch(row.text)
            parsed = parser.rule(f"ALWAYS {keyword[2] or ''}" if keyword else row.text)
            if len(parsed.conditions) > MOST_CONDITIONS:
                raise DataError(f"A rule may have up to {MOST_CONDITIONS} conditions.")
            yield row, keyword[1].lower() if keyword else "", _rule(row, parsed, parser)
        except DataError as error:
            raise DataError(f"{row.place}: {error}") from None


def _rule(row: Row, parsed: Parsed, parser: Parser) -> Rule:
    """The export gives the class and the points twice. Whichever was edited is the one meant."""
    points, number = spelling_key(row.points.replace("\u2212", "-")), spelling_key(row.number)
    if not re.fullmatch(r"(-?\d{1,9})?", points):
        raise DataError(f"Points must be a whole number, not {row.points[:20]!r}.")
    cells = parser.label(row.label) if row.label else None, int(points) if points else None
    exported = number.isdecimal() and int(number) < len(parser.rules) and parser.rules[int(number)]
    outcome = []
    for name, cell in zip(("label", "points"), cells, strict=True):
        given = {cell, getattr(parsed, name)} - {None}
        given -= {getattr(exported, name, None)} if len(given) > 1 else set()
        if len(given) > 1:
            what = "class" if name == "label" else name
            raise DataError(f"The text and the column {what!r} disagree. Make them the same.")
        outcome.append(given.pop() if given else None)
    if outcome[0] is None:
        raise DataError("The rule gives no class. End it with THEN and a class.")
    return Rule(outcome[0], parsed.conditions, points=outcome[1])


def _key(rule: Rule) -> tuple[Any, ...]:
    return rule.label, rule.points, frozenset(rule.conditions)
