"""The arguments and options that several commands share."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from rulelens.errors import OptionError, PreprocessingWarning

if TYPE_CHECKING:
    from rulelens.networks.scaling import Scaling

DATA, MODEL, OUTPUT = "Data", "Model", "Output"

ModelFile = Annotated[
    str, Argument(metavar="MODEL", help="An .onnx file, or a saved torch.nn model.")
]
DataFile = Annotated[
    str, Argument(metavar="DATA", help="Samples: .npy, .npz (or FILE.npz:NAME) or IDX.")
]
RuleFile = Annotated[Path, Argument(metavar="RULES", help="A rules.json, or its folder.")]

Model = Annotated[
    str | None, Option(help="The model that the rules were made for.", rich_help_panel=MODEL)
]
Device = Annotated[
    str | None,
    Option(help="cpu, cuda, cuda:1, ... By default, a GPU if there is one.", rich_help_panel=MODEL),
]
Label = Annotated[
    str | None, Option(help="The column, array or file with the true labels.", rich_help_panel=DATA)
]
Scale = Annotated[
    float | None,
    Option(help="Divide the inputs by this. Byte images default to 255.", rich_help_panel=DATA),
]
Mean = Annotated[
    str,
    Option(
        help="Then subtract this: one number, or one per channel, as in 0.5,0.4,0.4.",
        show_default=False,
        rich_help_panel=DATA,
    ),
]
Std = Annotated[
    str, Option(help="Then divide by this, likewise.", show_default=False, rich_help_panel=DATA)
]
Anyway = Annotated[
    bool,
    Option("--anyway", help="Go on even if the preprocessing looks wrong.", rich_help_panel=DATA),
]
Json = Annotated[bool, Option("--json", help="Print JSON.", rich_help_panel=OUTPUT)]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace existing results.", rich_help_panel=OUTPUT)
]


def scaling(scale: float | None, mean: str, std: str) -> "Scaling":
    from rulelens.networks.scaling import Scaling

    return Scaling(scale, _numbers("--mean", mean), _numbers("--std", std))


def names(listed: str | None) -> list[str] | None:
    """A list with commas, or the lines of a file."""
    if listed is None:
        return None
    if "," in listed:
        return [name.strip() for name in listed.split(",")]
    from rulelens.data.text_files import read_lines

    return [line.strip() for line in read_lines(Path(listed)) if line.strip()]


def allow_odd_preprocessing(anyway: bool) -> None:
    if anyway:
        warnings.simplefilter("always", PreprocessingWarning)


def _numbers(option: str, listed: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, listed.split(",")))
    except ValueError:
        raise OptionError(f"{option} takes numbers with commas between, not {listed!r}.") from None
