"""The commands that start from a rule file."""

import csv
import sys
from dataclasses import replace
from typing import Annotated

import rulelens
from rulelens.cli import arguments as shared
from rulelens.cli.arguments import DATA, option
from rulelens.cli.groups import Saved
from rulelens.cli.output import show, show_json
from rulelens.errors import OptionError

CHANGES = "What would have to differ"


def evaluate(saved: Saved, data: shared.DataFile, json: shared.Json = False) -> None:
    """Score rules against their model on some samples."""
    found, dataset = saved.explanation, saved.read(data)
    scores = found.evaluate(dataset, anyway=saved.anyway)
    # What the rule file knows of other samples is left out.
    record = replace(found.record, sizes=None, broken_cues=())
    summary = replace(found.summary(0), record=record, scores=scores, matches=(), reading="")
    show_json(summary.as_dict()["scores"]) if json else show(summary)


def explain(
    saved: Saved,
    data: shared.DataFile,
    index: Annotated[int, option(DATA, "Which sample, counted from 0.", "--index", "-i")] = 0,
    train: Annotated[str | None, option(DATA, "Samples to compare with; DATA by default.")] = None,
    to: Annotated[str | None, option(CHANGES, "The class to reach; any other by default.")] = None,
    fixed: Annotated[list[str] | None, option(CHANGES, "A column that stays. May repeat.")] = None,
    only_up: Annotated[list[str] | None, option(CHANGES, "A column that may only rise.")] = None,
    only_down: Annotated[list[str] | None, option(CHANGES, "A column that may only fall.")] = None,
    json: shared.Json = False,
) -> None:
    """Say why one sample gets its class; and for a table's row, what would have to differ."""
    found, dataset = saved.explanation, saved.read(data)
    if not 0 <= index < len(dataset):
        raise OptionError(f"--index must be from 0 to {len(dataset) - 1:,} for {data}.")
    others = (
        replace(saved, label=shared.label_column(saved.label)).read(train, True)
        if train
        else dataset
    )
    reason = found.explain(
        dataset.sample(index), others.inputs, to=to, fixed=fixed or (), only_up=only_up or (),
        only_down=only_down or (), anyway=saved.anyway,
    )  # fmt: skip
    show_json(reason.as_dict()) if json else show(reason)


def predict(saved: Saved, data: shared.DataFile, json: shared.Json = False) -> None:
    """Print as CSV the class that the rules give each sample. Only hidden features need --model."""
    from rulelens.rules.exports.table import inert

    found, dataset = saved.explanation, saved.read(data)
    decisions = found.decide(dataset, anyway=saved.anyway)
    columns = "sample", "prediction", "case"
    names = [found.class_names[label] for label in decisions.classes]
    cases = [str(rulelens.Case(case)) for case in decisions.cases]
    rows = zip(dataset.names or range(len(names)), names, cases, strict=True)
    if json:
        show_json([dict(zip(columns, row, strict=True)) for row in rows])
    else:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerows([columns, *([inert(str(cell)) for cell in row] for row in rows)])
