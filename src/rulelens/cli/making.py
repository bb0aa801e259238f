"""The commands that start from a model."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import rulelens
from rulelens.cli import arguments as shared
from rulelens.cli.arguments import DATA, MODEL, OUTPUT, option
from rulelens.cli.groups import Fresh
from rulelens.cli.output import reserve, show, show_json, tell
from rulelens.errors import OptionError
from rulelens.runtime.files import together

if TYPE_CHECKING:
    from rulelens.explanation import Explanation

SEARCH, NAMES = "Search", "Names for image concepts"
RULES, REPORT = "rules.json", "report.html"
UNSAVED = "\nNothing was saved; -o DIR does that."
DEMO_FOLDER = Path("rulelens-demo")
# Four conditions for each digit, which fit on one screen or two.
DEMO_SIZE = 40


Folder = Annotated[
    Path | None, option(OUTPUT, "The folder for the rules and the report.", "--out", "-o")
]
Features = Annotated[
    Literal["auto", "units", "descriptors", "concepts", "words"] | None,
    option(SEARCH, "What rules test: values at the cut or columns, or something plainer."),
]
Method = Annotated[
    Literal["auto", "compact", "points", "dimlp"] | None,
    option(SEARCH, "Few wide rules, lines that add up, or exact rules."),
]
Size = Annotated[str | None, option(SEARCH, "The most conditions in all: a number, or auto.")]


@dataclass(frozen=True, kw_only=True)
class Job:
    """What `describe` and `extract` both take. What is not given is left to their own defaults."""

    data: shared.DataFile
    out: Folder = None
    test: Annotated[str | None, option(DATA, "Samples to score the rules on.")] = None
    test_label: shared.TestLabel = None
    class_names: Annotated[str | None, option(DATA, "a,b,c or a file with one a line.")] = None
    feature_names: Annotated[str | None, option(DATA, "Likewise, for the features.")] = None
    cut: Annotated[str | None, option(MODEL, "The head's first layer, or 'input'.")] = None
    threshold: Annotated[str | None, option(MODEL, "For two classes or a label: 0.5.")] = None
    bands: Annotated[str | None, option(MODEL, "For a score: how many, or edges: 1,5.")] = None
    max_calls: shared.MaxCalls = None
    size: Size = None
    features: Features = None
    method: Method = None
    max_rules: Annotated[int | None, option(SEARCH, "By default, as many as pay.")] = None
    max_conditions: Annotated[int | None, option(SEARCH, "In a rule; 10 by default.")] = None
    thorough: Annotated[bool, option(SEARCH, "Search for longer.", "--thorough")] = False
    max_seconds: Annotated[float | None, option(SEARCH, "Then take the best so far.")] = None
    seed: Annotated[int, option(SEARCH, "The same seed gives the same rules.")] = 0
    jobs: Annotated[int | None, option(SEARCH, "Threads; all cores by default.")] = None
    scheduler: Annotated[str | None, option(SEARCH, "The address of a Dask cluster.")] = None
    name: Annotated[bool, option(NAMES, "Have a model suggest them.", "--name")] = False
    candidates: Annotated[str | None, option(NAMES, "a,b,c or a file with one a line.")] = None
    naming_model: Annotated[str | None, option(NAMES, "If not SigLIP, which is 800 MB.")] = None
    examples: shared.Examples = True
    overwrite: shared.Overwrite = False
    json: shared.Json = False

    def run(self, fresh: Fresh, find: Callable[..., "Explanation"]) -> None:
        """`find` is called like `rulelens.extract`."""
        every = str(fresh.output).rpartition(":")[2] == "all"
        if self.out and not every:
            reserve([self.out / RULES, self.out / REPORT], self.overwrite)
        options = self._options() | fresh.setup
        thresholds = shared.numbers("--threshold", self.threshold) if self.threshold else ()
        if len(thresholds) > 1 and not every:
            raise OptionError("--threshold takes one number, unless there is --output all.")
        candidates = self._candidates()
        from rulelens.runtime.workers import connected

        training = fresh.read(self.data, fresh.label)
        test_label = self.test_label or shared.label_column(fresh.label)
        testing = fresh.read(self.test, test_label, part="test") if self.test else None
        with connected(self.scheduler) as client:

            def explain(out: Path | None, **own: Any) -> "Explanation":
                anyway = fresh.anyway
                found = find(
                    fresh.loaded_model, training, client=client, anyway=anyway, **options | own
                )
                observed = None if testing is None else found.observe(testing, anyway=anyway)
                try:
                    if self.name:
                        found = found.named(candidates, model=self.naming_model)
                finally:
                    # Rules that could not be named are still worth keeping.
                    found = _written(found, observed, out, self.examples)
                return found

            if not every:
                found = explain(self.out, threshold=thresholds[0] if thresholds else None)
                return _show(found, self.out, self.json)
            from rulelens.cli.every_label import explain_every
            from rulelens.modalities.setup import Setup

            setup = Setup(
                **fresh.setup, class_names=options.get("class_names"), bands=options.get("bands")
            )
            overview = explain_every(
                explain, fresh.loaded_model, training, setup, thresholds, self.out, (RULES, REPORT),
                self.overwrite,
            )  # fmt: skip
        show_json(overview.as_dict()) if self.json else show(overview)
        return tell(f"\nWrote a folder for each label in {self.out}" if self.out else UNSAVED)

    def _candidates(self) -> list[str] | None:
        """What would stop the naming is found now, and not after the search."""
        if not self.name:
            if self.candidates or self.naming_model:
                raise OptionError("--candidates and --naming-model need --name.")
            return None
        from rulelens.naming.embedding import require_extra
        from rulelens.naming.suggesting import checked_candidates

        require_extra()
        return checked_candidates(shared.names(self.candidates))

    def _options(self) -> dict[str, Any]:
        same = (
            "cut", "features", "method", "max_rules", "max_conditions", "thorough",
            "max_seconds", "seed", "max_calls",
        )  # fmt: skip
        options = {name: getattr(self, name) for name in same} | {
            "size": _size(self.size),
            "bands": _bands(self.bands),
            "class_names": shared.names(self.class_names),
            "feature_names": shared.names(self.feature_names),
            "n_jobs": self.jobs,
        }
        return {name: value for name, value in options.items() if value is not None}


def demo(
    out: Folder = None, overwrite: shared.Overwrite = False, json: shared.Json = False
) -> None:
    """Train a small network on handwritten digits, and describe it. Downloads nothing."""
    out = out or _unused(DEMO_FOLDER)
    reserve([out / RULES, out / REPORT], overwrite)
    from rulelens.demo import demo_digits

    digits = demo_digits()
    found = rulelens.describe(digits.model, digits.x_train, labels=digits.y_train, size=DEMO_SIZE)
    test = found.observe(digits.x_test, digits.y_test)
    _show(_written(found, test, out, examples=True), out, json)


def layers(fresh: Fresh, data: shared.DataFile, json: shared.Json = False) -> None:
    """List the layers of a model, and say which can be the cut."""
    from rulelens.report.summary import CutList

    dataset = fresh.read(data, fresh.label)
    cuts = CutList(rulelens.layers(fresh.loaded_model, dataset, **fresh.setup))
    show_json(cuts.as_dict()) if json else show(cuts)


def describe(fresh: Fresh, job: Job) -> None:
    """Describe a model on one page in plain terms, print that, and write it with a report.

    --size, --features and --method are auto by default.
    """
    job.run(fresh, rulelens.describe)


def extract(
    fresh: Fresh,
    job: Job,
    stairs: Annotated[int | None, option(SEARCH, "For dimlp; 100 by default.")] = None,
    trace: Annotated[bool, option(SEARCH, "Go on to pixels or phrases.", "--trace")] = False,
    max_traced: Annotated[int | None, option(SEARCH, "The most rules after --trace.")] = None,
) -> None:
    """Extract rules from a model, print the widest, and write them all with a report.

    By default they are compact rules on units, with no limit on their size.
    """
    if max_traced is not None and not trace:
        raise OptionError("--max-traced needs --trace.")
    if trace and job.method in ("points", "auto"):
        raise OptionError("Points cannot be traced. With --trace, use --method compact or dimlp.")

    def find(model: Any, training: Any, **options: Any) -> "Explanation":
        found = rulelens.extract(model, training, stairs=stairs, **options)
        if not trace:
            return found
        all_kept = found.kept is not None and len(found.kept) == len(training)
        return found.trace(
            None if all_kept else training, max_rules=max_traced, n_jobs=job.jobs,
            client=options["client"], anyway=fresh.anyway,
        )  # fmt: skip

    job.run(fresh, find)


def _size(given: str | None) -> int | str | None:
    if given is None or given == "auto":
        return given
    if not given.isdecimal():
        raise OptionError(f"--size takes a whole number or auto, not {given!r}.")
    return int(given)


def _bands(given: str | None) -> int | tuple[float, ...] | None:
    """A whole number alone is their count. One edge has a point or a comma: 10.0, or 10,"""
    if given is None:
        return None
    return int(given) if given.isdecimal() else shared.numbers("--bands", given.removesuffix(","))


def _unused(folder: Path) -> Path:
    """So that the demo can be run again without a question, and replaces nothing."""
    others = (folder.with_name(f"{folder.name}-{number}") for number in range(2, 10_000))
    return next(path for path in (folder, *others) if not path.exists())


def _written(found: "Explanation", test: Any, out: Path | None, examples: bool) -> "Explanation":
    if test is not None:
        found = found.scored_on(test)
    if out is not None:
        with together():
            found.report(out / REPORT, test, examples=examples)
            found.save(out / RULES)
    return found


def _show(found: "Explanation", out: Path | None, json: bool) -> None:
    show_json(found.summary(None).as_dict()) if json else show(found.summary())
    tell(f"\nWrote {out / RULES} and {out / REPORT}" if out else UNSAVED)
