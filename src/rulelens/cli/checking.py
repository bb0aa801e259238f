"""The commands that find what a model has learned wrongly, and mend it."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Exit

import rulelens
from rulelens.cli import arguments as shared
from rulelens.cli.arguments import DATA, MODEL, OUTPUT, option
from rulelens.cli.groups import Saved
from rulelens.cli.output import reserve, show, show_json, tell
from rulelens.errors import OptionError, OtherModelError

REJECT = "What to reject; each may repeat"
LIMITS = "Limits"
# 1 and 2 say that a check could not be made.
FAILED = 3


def audit(
    saved: Saved,
    data: shared.DataFile,
    out: Annotated[
        Path | None, option(OUTPUT, "Write a report with the audit.", "--out", "-o")
    ] = None,
    protected: Annotated[
        list[str] | None,
        option(DATA, "A column whose groups are compared; the model need not take it. May repeat."),
    ] = None,
    examples: shared.Examples = True,
    overwrite: shared.Overwrite = False,
    json: shared.Json = False,
) -> None:
    """Find what the model leans on, where it is wrong, and which groups it treats differently."""
    from rulelens.audit import steps

    reserve([out] if out else [], overwrite)
    found, dataset = saved.explanation, saved.read(data, training=True)
    samples = found.observe(dataset, anyway=saved.anyway)
    findings = steps.audit(found.record, samples, protected, data)
    if out:
        found.report(out, samples, examples=examples, audit=findings)
    show_json(findings.as_dict()) if json else show(findings)
    if out:
        tell(f"\nWrote {out}")


def check(
    saved: Saved,
    data: shared.DataFile,
    new_model: Annotated[
        str | None, option(MODEL, "A new model to hold against the rules.")
    ] = None,
    new_weights: Annotated[Path | None, option(MODEL, "Its weights.")] = None,
    min_fidelity: Annotated[float | None, option(LIMITS, "The lowest fidelity, as in 0.9.")] = None,
    min_accuracy: Annotated[float | None, option(LIMITS, "The model's lowest accuracy.")] = None,
    max_shift: Annotated[
        float | None, option(LIMITS, "The highest population stability index, as in 0.25.")
    ] = None,
    max_unknown: Annotated[
        float | None, option(LIMITS, "The share of the rows that may have a new category.")
    ] = None,
    json: shared.Json = False,
) -> None:
    """Hold new data, and any new model, against a rule file. Exits with 3 past a limit."""
    try:
        found = saved.explanation
    except OtherModelError:
        if new_model:
            raise
        # A scheduled job names the model in service, whether or not that was retrained since.
        new_model, new_weights = saved.model, saved.weights
        saved = replace(saved, model=None, weights=None)
        found = saved.explanation
    result = found.check(
        saved.read(data),
        model=replace(saved, model=new_model, weights=new_weights).loaded_model,
        min_fidelity=min_fidelity,
        min_accuracy=min_accuracy,
        max_shift=max_shift,
        max_unknown=max_unknown,
        anyway=saved.anyway,
    )
    show_json(result.as_dict()) if json else show(result)
    if not result.passed:
        raise Exit(FAILED)


def repair(
    saved: Saved,
    data: shared.DataFile,
    out: Annotated[
        Path, option(OUTPUT, "A new folder for the model or the samples.", "--out", "-o")
    ],
    cue: Annotated[list[int] | None, option(REJECT, "Its number in the audit of DATA.")] = None,
    phrase: Annotated[list[str] | None, option(REJECT, "A word or phrase.")] = None,
    region: Annotated[list[str] | None, option(REJECT, "TOP,LEFT,BOTTOM,RIGHT, inclusive.")] = None,
    column: Annotated[list[str] | None, option(REJECT, "A column's name.")] = None,
    look: Annotated[
        list[str] | None, option(REJECT, "tint, brightness, contrast, sharpness or grain.")
    ] = None,
    test: Annotated[str | None, option(DATA, "Samples for the figures.")] = None,
    test_label: shared.TestLabel = None,
    json: shared.Json = False,
) -> None:
    """Retrain a copy of the model so that it ignores some cues. The original is not changed."""
    from rulelens.audit.saving import save_repair
    from rulelens.modalities.setup import Setup

    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise OptionError(f"{out} exists. A repair replaces nothing, so give a new folder.")
    reserve([out / "model"], overwrite=True)
    if not (cue or phrase or region or column or look):
        raise OptionError("Say what to reject: --cue, --phrase, --region, --column or --look.")
    found, dataset = saved.explanation, saved.read(data, training=True)
    scaling = found.extractor.network.wiring.scaling
    test_label = test_label or shared.label_column(saved.label)
    testing = replace(saved, label=test_label).read(test) if test else None
    boxes = [tuple(map(int, shared.numbers("--region", box))) for box in region or ()]
    known = {found.rules.feature(at).name: at for at in found.rules.features}
    rejected: list[Any] = [
        *(phrase or ()),
        *(look or ()),
        *boxes,
        *(known.get(name, name) for name in column or ()),
    ]
    cues = found.audit(dataset, anyway=saved.anyway).cues if cue else ()
    if any(not 0 <= number < len(cues) for number in cue or ()):
        raise OptionError(f"The audit of {data} has {len(cues)} cues, counted from 0.")
    rejected += [cues[number] for number in cue or ()]
    setup: dict[str, Any] = vars(Setup.of(found.extractor, found.class_names)) | {
        "device": saved.device
    }
    done = rulelens.mend(saved.loaded_model, dataset, None, rejected, test=testing, **setup)
    written = save_repair(done, out)
    show_json(done.as_dict()) if json else show(done)
    tell(f"\nWrote {written}")
    processed = setup["processing"]
    if scaling and scaling != rulelens.Scaling() and not processed:
        tell("It takes the same --scale, --mean and --std as the original.")


def compare(
    saved: Saved,
    other_rules: Annotated[Path, shared.argument("OTHER", "The later rules.json, or its folder.")],
    data: shared.DataFile,
    other_model: Annotated[
        str | None, option(MODEL, "The later model; --model by default.")
    ] = None,
    other_weights: Annotated[Path | None, option(MODEL, "Its weights.")] = None,
    json: shared.Json = False,
) -> None:
    """Say which rules and cues came, went or changed between two explanations."""
    found, dataset = saved.explanation, saved.read(data)
    later = replace(saved, rules=other_rules, model=other_model or saved.model)
    later = replace(later, weights=other_weights) if other_weights or other_model else later
    comparison = found.compare(later.explanation, dataset, anyway=saved.anyway)
    show_json(comparison.as_dict()) if json else show(comparison)
