"""The commands that start from a rule file."""

import csv
import sys
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import rulelens
from rulelens.cli import arguments as shared
from rulelens.cli.arguments import DATA, option
from rulelens.cli.output import show, show_json
from rulelens.errors import OptionError
from rulelens.progress import showing_progress

if TYPE_CHECKING:
    from rulelens.data.dataset import Dataset
    from rulelens.explanation import Explanation


@dataclass(frozen=True)
class Given:
    """What all these commands are told about the rules, their model and the data."""

    rules: Path
    model: str | None
    weights: Path | None
    trust: bool
    device: str | None
    tokenizer: Path | None
    transformer: Path | None
    label: str | None
    text_column: str | None
    anyway: bool

    @cached_property
    def network(self) -> Any:
        return self.model and rulelens.load_model(
            self.model, trust=self.trust, weights=self.weights
        )

    def load(self) -> "Explanation":
        from rulelens.models import load_tokenizer

        shared.allow_odd_data(self.anyway)
        return rulelens.load(
            self.rules,
            self.network,
            tokenizer=self.tokenizer and load_tokenizer(self.tokenizer),
            transformer=self.transformer
            and rulelens.load_model(self.transformer, trust=self.trust),
            device=self.device,
        )

    def open(self, data: str, part: str = "test") -> tuple["Explanation", "Dataset"]:
        found = self.load()
        return found, self.read(found, data, self.label, part)

    def read(
        self, found: "Explanation", data: str, label: str | None, part: str = "test"
    ) -> "Dataset":
        from rulelens.data.reading import read_dataset

        wanted = replace(found.lens.route.wanted(label), text_column=self.text_column)
        return read_dataset(data, replace(wanted, part="train") if part == "train" else wanted)


def evaluate(
    rules: shared.RuleFile,
    data: shared.DataFile,
    model: shared.Model = None,
    weights: shared.Weights = None,
    trust: shared.Trust = False,
    device: shared.Device = None,
    tokenizer: shared.Tokenizer = None,
    transformer: shared.Transformer = None,
    label: shared.Label = None,
    text_column: shared.TextColumn = None,
    anyway: shared.Anyway = False,
    json: shared.Json = False,
) -> None:
    """Score rules against their model on some samples."""
    from rulelens.report.plain import scores_as_dict
    from rulelens.report.summary import Summary

    given = Given(
        rules, model, weights, trust, device, tokenizer, transformer, label, text_column, anyway
    )
    found, dataset = given.open(data)
    with showing_progress(None):
        scores = found.evaluate(dataset)
    show_json(scores_as_dict(scores)) if json else show(Summary(found.rules, scores, found.cut, 0))


def explain(
    rules: shared.RuleFile,
    data: shared.DataFile,
    index: Annotated[int, option(DATA, "Which sample, counted from 0.", "--index", "-i")] = 0,
    train: Annotated[str | None, option(DATA, "Samples for a local rule; DATA by default.")] = None,
    model: shared.Model = None,
    weights: shared.Weights = None,
    trust: shared.Trust = False,
    device: shared.Device = None,
    tokenizer: shared.Tokenizer = None,
    transformer: shared.Transformer = None,
    label: shared.Label = None,
    text_column: shared.TextColumn = None,
    anyway: shared.Anyway = False,
    json: shared.Json = False,
) -> None:
    """Say why one sample gets its class."""
    given = Given(
        rules, model, weights, trust, device, tokenizer, transformer, label, text_column, anyway
    )
    found, dataset = given.open(data)
    if not 0 <= index < len(dataset):
        raise OptionError(f"--index must be from 0 to {len(dataset) - 1:,} for {data}.")
    others = given.read(found, train, shared.label_column(label), "train") if train else dataset
    with showing_progress(None):
        reason = found.explain(dataset.sample(index), data=others.inputs)
    show_json(reason.as_dict()) if json else show(reason)


def predict(
    rules: shared.RuleFile,
    data: shared.DataFile,
    model: shared.Model = None,
    weights: shared.Weights = None,
    trust: shared.Trust = False,
    device: shared.Device = None,
    tokenizer: shared.Tokenizer = None,
    transformer: shared.Transformer = None,
    label: shared.Label = None,
    text_column: shared.TextColumn = None,
    anyway: shared.Anyway = False,
    json: shared.Json = False,
) -> None:
    """Print as CSV the class that the rules give each sample. Only hidden features need --model."""
    from rulelens.rules.cells import inert

    given = Given(
        rules, model, weights, trust, device, tokenizer, transformer, label, text_column, anyway
    )
    found, dataset = given.open(data)
    with showing_progress(None):
        decisions = found.decide(dataset)
    columns = "sample", "prediction", "case"
    names = [found.class_names[label] for label in decisions.classes]
    cases = [str(rulelens.Case(case)) for case in decisions.cases]
    rows = zip(dataset.names or range(len(names)), names, cases, strict=True)
    if json:
        show_json([dict(zip(columns, row, strict=True)) for row in rows])
    else:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerows([columns, *([inert(str(cell)) for cell in row] for row in rows)])
