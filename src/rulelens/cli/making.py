"""The commands that start from a model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import rulelens
from rulelens.cli import arguments as shared
from rulelens.cli.arguments import DATA, MODEL, OUTPUT, option
from rulelens.cli.groups import Fresh
from rulelens.cli.output import reserve, show, show_json, tell
from rulelens.errors import OptionError
from rulelens.options import Method
from rulelens.runtime.files import together

if TYPE_CHECKING:
    from rulelens.explanation import Explanation

SEARCH = "Search"
RULES, REPORT = "rules.json", "report.html"
DEMO_FOLDER = Path("rulelens-demo")


Folder = Annotated[
    Path | None, option(OUTPUT, "The folder for the rules and the report.", "--out", "-o")
]


def demo(
    out: Folder = None, overwrite: shared.Overwrite = False, json: shared.Json = False
) -> None:
    """Train a small network on handwritten digits, and explain it. Downloads nothing."""
    out = out or _unused(DEMO_FOLDER)
    reserve([out / RULES, out / REPORT], overwrite)
    from rulelens.demo import demo_digits

    digits = demo_digits()
    found = rulelens.extract(digits.model, digits.x_train, labels=digits.y_train)
    _finish(found, found.observe(digits.x_test, digits.y_test), out, json, examples=True)


def layers(fresh: Fresh, data: shared.DataFile, json: shared.Json = False) -> None:
    """List the layers of a model, and say which can be the cut."""
    from rulelens.report.summary import CutList

    dataset = fresh.read(data, fresh.label)
    cuts = CutList(rulelens.layers(fresh.network, dataset, **fresh.setup))
    show_json(cuts.as_dict()) if json else show(cuts)


def extract(
    fresh: Fresh,
    data: shared.DataFile,
    out: Folder = None,
    test: Annotated[str | None, option(DATA, "Samples to score the rules on.")] = None,
    test_label: shared.TestLabel = None,
    class_names: Annotated[str | None, option(DATA, "a,b,c or a file with one a line.")] = None,
    feature_names: Annotated[str | None, option(DATA, "Likewise, for the features.")] = None,
    cut: Annotated[str | None, option(MODEL, "The head's first layer, or 'input'.")] = None,
    threshold: Annotated[float | None, option(MODEL, "For two classes, if not 0.5.")] = None,
    method: Annotated[Method, option(SEARCH, "Few wide rules, or exact ones.")] = "compact",
    max_rules: Annotated[int | None, option(SEARCH, "By default, as many as pay.")] = None,
    max_conditions: Annotated[int | None, option(SEARCH, "In a rule; 10 by default.")] = None,
    stairs: Annotated[int | None, option(SEARCH, "For dimlp; 100 by default.")] = None,
    thorough: Annotated[bool, option(SEARCH, "Search for longer.", "--thorough")] = False,
    max_seconds: Annotated[float | None, option(SEARCH, "Then take the best so far.")] = None,
    trace: Annotated[bool, option(SEARCH, "Go on to pixels or phrases.", "--trace")] = False,
    max_traced: Annotated[int | None, option(SEARCH, "The most rules after --trace.")] = None,
    seed: Annotated[int, option(SEARCH, "The same seed gives the same rules.")] = 0,
    jobs: Annotated[int | None, option(SEARCH, "Threads; all cores by default.")] = None,
    scheduler: Annotated[str | None, option(SEARCH, "The address of a Dask cluster.")] = None,
    examples: shared.Examples = True,
    overwrite: shared.Overwrite = False,
    json: shared.Json = False,
) -> None:
    """Extract rules from a model, print the widest, and write them all with a report."""
    reserve([out / RULES, out / REPORT] if out else [], overwrite)
    if max_traced is not None and not trace:
        raise OptionError("--max-traced needs --trace.")
    from rulelens.runtime.workers import connected

    training = fresh.read(data, fresh.label)
    test_label = test_label or shared.label_column(fresh.label)
    testing = fresh.read(test, test_label, part="test") if test else None
    with connected(scheduler) as client:
        found = rulelens.extract(
            fresh.network, training, cut=cut, method=method, max_rules=max_rules,
            max_conditions=max_conditions, stairs=stairs, thorough=thorough,
            class_names=shared.names(class_names), feature_names=shared.names(feature_names),
            threshold=threshold, seed=seed, max_seconds=max_seconds, n_jobs=jobs, client=client,
            anyway=fresh.anyway, **fresh.setup,
        )  # fmt: skip
        if trace:
            all_kept = found.kept is not None and len(found.kept) == len(training)
            samples = None if all_kept else training
            found = found.trace(
                samples, max_rules=max_traced, n_jobs=jobs, client=client, anyway=fresh.anyway
            )
        observed = None if testing is None else found.observe(testing, anyway=fresh.anyway)
        _finish(found, observed, out, json, examples)


def _unused(folder: Path) -> Path:
    """So that the demo can be run again without a question, and replaces nothing."""
    others = (folder.with_name(f"{folder.name}-{number}") for number in range(2, 10_000))
    return next(path for path in (folder, *others) if not path.exists())


def _finish(found: "Explanation", test: Any, out: Path | None, json: bool, examples: bool) -> None:
    if test is not None:
        found = found.scored_on(test)
    if out is not None:
        with together():
            found.report(out / REPORT, test, examples=examples)
            found.save(out / RULES)
    show_json(found.summary(None).as_dict()) if json else show(found.summary())
    tell(
        f"\nWrote {out / RULES} and {out / REPORT}"
        if out
        else "\nNothing was saved; -o DIR does that."
    )
