"""The commands that start from a rule file."""

import csv
import sys
from typing import Annotated

from typer import Option

import rulelens
from rulelens.cli import arguments as shared
from rulelens.cli.arguments import DATA
from rulelens.cli.output import show, show_json
from rulelens.errors import OptionError
from rulelens.progress import showing_progress


def evaluate(
    rules: shared.RuleFile,
    data: shared.DataFile,
    model: shared.Model = None,
    label: shared.Label = None,
    anyway: shared.Anyway = False,
    device: shared.Device = None,
    json: shared.Json = False,
) -> None:
    """Score rules against their model on some samples."""
    from rulelens.data.reading import Wanted, read_dataset
    from rulelens.report.plain import scores_as_dict
    from rulelens.report.summary import Summary

    shared.allow_odd_preprocessing(anyway)
    found = rulelens.load(rules, model, device=device)
    samples = read_dataset(data, Wanted(label, "test"))
    with showing_progress(None):
        scores = found.evaluate(samples.inputs, samples.labels)
    show_json(scores_as_dict(scores)) if json else show(Summary(found.rules, scores, found.cut, 0))


def explain(
    rules: shared.RuleFile,
    data: shared.DataFile,
    index: Annotated[
        int, Option("--index", "-i", help="Which sample, counted from 0.", rich_help_panel=DATA)
    ] = 0,
    model: shared.Model = None,
    train: Annotated[
        str | None,
        Option(help="Samples to make a local rule from; DATA by default.", rich_help_panel=DATA),
    ] = None,
    anyway: shared.Anyway = False,
    device: shared.Device = None,
    json: shared.Json = False,
) -> None:
    """Say why one sample gets its class."""
    from rulelens.data.reading import Wanted, read_dataset

    shared.allow_odd_preprocessing(anyway)
    found = rulelens.load(rules, model, device=device)
    dataset = read_dataset(data, Wanted(part="test"))
    if not 0 <= index < len(dataset):
        raise OptionError(f"--index must be from 0 to {len(dataset) - 1:,} for {data}.")
    with showing_progress(None):
        reason = found.explain(dataset.sample(index), data=train or dataset.inputs)
    show_json(reason.as_dict()) if json else show(reason)


def predict(
    rules: shared.RuleFile,
    data: shared.DataFile,
    model: shared.Model = None,
    anyway: shared.Anyway = False,
    device: shared.Device = None,
    json: shared.Json = False,
) -> None:
    """Print as CSV the class that the rules give each sample. Only hidden features need --model."""
    from rulelens.data.reading import Wanted, read_dataset
    from rulelens.rules.cells import inert

    shared.allow_odd_preprocessing(anyway)
    found = rulelens.load(rules, model, device=device)
    dataset = read_dataset(data, Wanted(part="test"))
    with showing_progress(None):
        decisions = found.decide(dataset.inputs)
    columns = "sample", "prediction", "case"
    names = [found.class_names[label] for label in decisions.classes]
    cases = [str(rulelens.Case(case)) for case in decisions.cases]
    rows = zip(dataset.names or range(len(names)), names, cases, strict=True)
    if json:
        show_json([dict(zip(columns, row, strict=True)) for row in rows])
    else:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerows([columns, *([inert(str(cell)) for cell in row] for row in rows)])
