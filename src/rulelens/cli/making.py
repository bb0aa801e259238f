"""The commands that start from a model."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import rulelens
from rulelens.cli import arguments as shared
from rulelens.cli.arguments import DATA, OUTPUT
from rulelens.cli.output import require_free, show, show_json, tell
from rulelens.progress import showing_progress

if TYPE_CHECKING:
    from rulelens.explanation import Explanation

SEARCH = "Search"
RULES = "rules.json"


class Method(StrEnum):
    compact = "compact"
    dimlp = "dimlp"


Folder = Annotated[
    Path | None, Option("--out", "-o", help="The folder for the results.", rich_help_panel=OUTPUT)
]


def demo(
    out: Folder = None, overwrite: shared.Overwrite = False, json: shared.Json = False
) -> None:
    """Train a small CNN on handwritten digits, and explain it. Downloads nothing."""
    require_free(_results(out), overwrite)
    from rulelens.demo import trained_digits

    with showing_progress(None):
        digits = trained_digits()
        found = rulelens.extract(digits.model, digits.x_train, labels=digits.y_train)
        _finish(found.scored_on(digits.x_test, digits.y_test), out, json)


def layers(
    model: shared.ModelFile,
    data: shared.DataFile,
    scale: shared.Scale = None,
    mean: shared.Mean = "0",
    std: shared.Std = "1",
    device: shared.Device = None,
    json: shared.Json = False,
) -> None:
    """List the layers of a model, and say which can be the cut."""
    from rulelens.report.cuts import CutList

    with showing_progress(None):
        scaling = shared.scaling(scale, mean, std)
        cuts = CutList(rulelens.layers(model, data, device=device, scaling=scaling))
    show_json(cuts.as_dict()) if json else show(cuts)


def extract(
    model: shared.ModelFile,
    data: shared.DataFile,
    out: Folder = None,
    label: shared.Label = None,
    test: Annotated[
        str | None, Option(help="Samples to score the rules on.", rich_help_panel=DATA)
    ] = None,
    test_label: Annotated[
        str | None, Option(help="Their labels, if in another file.", rich_help_panel=DATA)
    ] = None,
    class_names: Annotated[
        str | None,
        Option(help="A list with commas, or a file with one a line.", rich_help_panel=DATA),
    ] = None,
    feature_names: Annotated[
        str | None, Option(help="Likewise, for the features at the cut.", rich_help_panel=DATA)
    ] = None,
    scale: shared.Scale = None,
    mean: shared.Mean = "0",
    std: shared.Std = "1",
    anyway: shared.Anyway = False,
    cut: Annotated[
        str | None,
        Option(
            help="The head's first layer, or 'input'. By default, where the convolutions end.",
            rich_help_panel=shared.MODEL,
        ),
    ] = None,
    device: shared.Device = None,
    method: Annotated[
        Method, Option(help="Few wide rules, or exact on the training set.", rich_help_panel=SEARCH)
    ] = Method.compact,
    max_rules: Annotated[
        int | None, Option(help="By default, as many as pay.", rich_help_panel=SEARCH)
    ] = None,
    max_conditions: Annotated[
        int | None, Option(help="In each rule; 10 by default.", rich_help_panel=SEARCH)
    ] = None,
    stairs: Annotated[
        int | None,
        Option(help="Candidate thresholds for dimlp; 100 by default.", rich_help_panel=SEARCH),
    ] = None,
    thorough: Annotated[
        bool, Option("--thorough", help="Search for longer.", rich_help_panel=SEARCH)
    ] = False,
    seed: Annotated[
        int, Option(help="The same seed gives the same rules.", rich_help_panel=SEARCH)
    ] = 0,
    jobs: Annotated[
        int | None, Option(help="Threads; all cores by default.", rich_help_panel=SEARCH)
    ] = None,
    overwrite: shared.Overwrite = False,
    json: shared.Json = False,
) -> None:
    """Extract rules from a model, print the widest, and save them all."""
    require_free(_results(out), overwrite)
    shared.allow_odd_preprocessing(anyway)
    from rulelens.data.reading import Wanted, is_file, read_dataset

    training = read_dataset(data, Wanted(label))
    if test_label is None and label is not None and not is_file(label):
        test_label = label
    testing = None if test is None else read_dataset(test, Wanted(test_label, "test"))
    with showing_progress(None):
        found = rulelens.extract(
            model,
            training.inputs,
            labels=training.labels,
            cut=cut,
            method=method.value,
            max_rules=max_rules,
            max_conditions=max_conditions,
            stairs=stairs,
            thorough=thorough,
            class_names=shared.names(class_names),
            feature_names=shared.names(feature_names),
            scaling=shared.scaling(scale, mean, std),
            seed=seed,
            device=device,
            n_jobs=jobs,
        )
        if testing:
            found = found.scored_on(testing.inputs, testing.labels)
        _finish(found, out, json)


def _results(out: Path | None) -> list[Path]:
    return [] if out is None else [out / RULES]


def _finish(found: "Explanation", out: Path | None, json: bool) -> None:
    if out is not None:
        found.save(out / RULES)
    show_json(found.summary(None).as_dict()) if json else show(found.summary())
    tell("\nNothing was saved; -o DIR does that." if out is None else f"\nWrote {out / RULES}")
