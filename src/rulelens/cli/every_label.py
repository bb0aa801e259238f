"""`--output all`: an explanation for each label of a model, which runs once for all of them."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rich.console import RenderableType

from rulelens.cli.output import reserve, tell
from rulelens.data.dataset import Dataset, header_of
from rulelens.errors import DataError, OneClassError, OptionError, SuspectDataError
from rulelens.explanation import Explanation
from rulelens.extraction.opening import open_model
from rulelens.modalities.setup import Setup
from rulelens.models.memory import one_pass
from rulelens.report.summary import Summary
from rulelens.report.terminal import literal, table
from rulelens.rules.wording import percent
from rulelens.runtime.files import reserved, write_text
from rulelens.runtime.viewable import Viewable

OVERVIEW = "labels.json"
LONGEST_FOLDER = 60

Explain = Callable[..., Explanation]
"""Takes the folder to write to, if any, and the options that differ from label to label."""


@dataclass(frozen=True)
class Outcome:
    label: str
    folder: str | None
    summary: Summary | None = None
    skipped: str = ""

    def as_dict(self) -> dict[str, Any]:
        if self.summary is None:
            return {"label": self.label, "skipped": self.skipped}
        whole = replace(self.summary, shown=None).as_dict()
        return {"label": self.label, "folder": self.folder, **whole}

    @property
    def cells(self) -> tuple[str, ...]:
        if self.summary is None:
            return self.label, "skipped", "", ""
        scores = self.summary.scores
        size = f"{self.summary.rules.size:,}"
        return self.label, size, percent(scores.fidelity), percent(scores.baseline)


@dataclass(frozen=True)
class Overview(Viewable):
    outcomes: tuple[Outcome, ...]

    def as_dict(self) -> dict[str, Any]:
        return {"labels": [outcome.as_dict() for outcome in self.outcomes]}

    def __rich_console__(self, *_: Any) -> Iterator[RenderableType]:
        for outcome in self.outcomes:
            yield literal(f"=== {outcome.label} ===", "bold")
            yield outcome.summary or literal(outcome.skipped, "red")
            yield ""
        headers = "label", "conditions", "fidelity", "with no rules"
        yield table(headers, [outcome.cells for outcome in self.outcomes])


def explain_every(
    explain: Explain, model: Any, training: Dataset, setup: Setup, thresholds: Sequence[float],
    out: Path | None, files: Sequence[str], overwrite: bool,
) -> Overview:  # fmt: skip
    """`setup.output` is "all", or "OUTPUT:all". Each label's folder in `out` gets the `files`."""
    output = str(setup.output).rpartition(":")[0] or None
    reserve([out / OVERVIEW] if out else [], overwrite)
    with one_pass():
        labels = _labels(model, training, replace(setup, output=(output, 0)))
        if len(thresholds) not in (0, 1, len(labels)):
            raise OptionError(
                f"--threshold takes one number, or one for each of the {len(labels):,} labels."
            )
        folders = [out and out / name for name in folder_names(labels)]
        for place in filter(None, folders):
            with reserved([place / name for name in files], overwrite):
                pass

        outcomes = []
        for at, (label, folder) in enumerate(zip(labels, folders, strict=True)):
            tell(f"Explaining {label!r}, {at + 1} of {len(labels)}")
            own = {"threshold": thresholds[at % len(thresholds)]} if thresholds else {}
            outcome = Outcome(label, folder.name if folder else None)
            try:
                found = explain(folder, output=(output, at), **own)
            except (OneClassError, SuspectDataError) as error:
                outcomes.append(replace(outcome, skipped=getattr(error, "doubt", str(error))))
            else:
                outcomes.append(replace(outcome, summary=found.summary()))
    if not any(outcome.summary for outcome in outcomes):
        raise DataError(f"No label can be explained. {outcomes[0].skipped}")
    overview = Overview(tuple(outcomes))
    if out:
        write_text(out / OVERVIEW, json.dumps(overview.as_dict(), indent=1) + "\n")
    return overview


def _labels(model: Any, training: Dataset, setup: Setup) -> list[str]:
    setup = replace(setup, label_names=header_of(training, None))
    target = open_model(model, training, setup).extractor.wiring.target
    if target is None or target.width == 1:
        raise OptionError(
            "--output all is for a model with several labels or quantities in one output. This "
            "one gives a single answer for each sample, so leave it out."
        )
    return list(target.among or (f"label {at}" for at in range(target.width)))


def folder_names(labels: Sequence[str]) -> list[str]:
    """Names that stay inside a folder, and that differ on any file system.

    >>> folder_names(["Pleural effusion", "../x"]), folder_names(["a", "A"])
    (['Pleural-effusion', 'x'], ['0-a', '1-A'])
    """
    names = [re.sub(r"\W+", "-", label).strip("-")[:LONGEST_FOLDER] for label in labels]
    if all(names) and len({name.casefold() for name in names}) == len(names):
        return names
    return [f"{at}-{name}" for at, name in enumerate(names)]
