"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from rulelens.errors import OptionError

DATA, MODEL, INPUT, OUTPUT = "Data", "Model", "What the model takes", "Output"


def option(panel: str, text: str, *flags: str) -> Any:
    return Option(*flags, help=text, rich_help_panel=panel, show_default=False)


def argument(name: str, text: str) -> Any:
    return Argument(metavar=name, help=text)


ModelFile = Annotated[
    str, argument("MODEL", "A model file or folder, a name on the hub, or file.py:function.")
]
DataFile = Annotated[
    str, argument("DATA", "Arrays, a table, texts, or a folder or zip file of images.")
]
RuleFile = Annotated[Path, argument("RULES", "A rules.json, or its folder.")]

Model = Annotated[str | None, option(MODEL, "The model that the rules were made for.")]
Output = Annotated[
    str | None, option(MODEL, "One of several outputs or labels, by name or index; or all labels.")
]
Weights = Annotated[Path | None, option(MODEL, "For a model given as file.py:function.")]
Trust = Annotated[bool, option(MODEL, "Load formats that can run code.", "--trust")]
Device = Annotated[
    str | None, option(MODEL, "cpu, cuda, cuda:1, ... By default, a GPU if there is one.")
]

Label = Annotated[str | None, option(DATA, "The column(s), array or file with the true labels.")]
TestLabel = Annotated[str | None, option(DATA, "The labels of --test, if in another file.")]
TextColumn = Annotated[str | None, option(DATA, "The column with the texts.")]
Drop = Annotated[
    list[str] | None, option(DATA, "A column that the model does not take. May repeat.")
]
Anyway = Annotated[
    bool, option(DATA, "Go on even if the data looks wrong for the model.", "--anyway")
]

Scale = Annotated[
    float | None, option(INPUT, "Divide the inputs by this. Byte images default to 255.")
]
Mean = Annotated[
    str, option(INPUT, "Then subtract this: one number, or one per channel, as in .5,.4,.4.")
]
Std = Annotated[str, option(INPUT, "Then divide by this, likewise.")]
ImageSize = Annotated[str | None, option(INPUT, "Resize image files: 224, or HEIGHTxWIDTH.")]
Axes = Annotated[str | None, option(INPUT, "Of a signal or volume, as in channel,time.")]
ChannelNames = Annotated[str | None, option(INPUT, "a,b,c or a file with one a line.")]
SamplingRate = Annotated[float | None, option(INPUT, "A signal's steps in a second.")]
Vocabulary = Annotated[
    Path | None, option(INPUT, "A file with the tokens by id: one a line, or JSON.")
]
Tokenizer = Annotated[
    Path | None, option(INPUT, "A Hugging Face tokenizer's folder or tokenizer.json.")
]
Processor = Annotated[
    Path | None, option(INPUT, "A Hugging Face image processor's folder or file.")
]
TextLength = Annotated[int | None, option(INPUT, "Pad or cut texts to so many tokens.")]
PadLeft = Annotated[bool, option(INPUT, "Pad texts in front.", "--pad-left")]
Transformer = Annotated[Path | None, option(INPUT, "A saved transformer that encodes the table.")]

MaxCalls = Annotated[int | None, option(MODEL, "For words: the most texts to ask it about.")]
Cache = Annotated[Path | None, option(MODEL, "A file that keeps its answers about strings.")]

Examples = Annotated[bool, option(OUTPUT, "Show samples in the report; the default.")]
Json = Annotated[bool, option(OUTPUT, "Print JSON.", "--json")]
Overwrite = Annotated[bool, option(OUTPUT, "Replace existing results.", "--overwrite")]


def names(listed: str | None) -> list[str] | None:
    """The lines of a file, or a list with commas."""
    if listed is None:
        return None
    from rulelens.data.reading import is_file
    from rulelens.data.text_files import read_lines

    if "," in listed and not is_file(listed):
        return [name.strip() for name in listed.split(",")]
    return [line.strip() for line in read_lines(Path(listed)) if line.strip()]


def label_column(label: str | None) -> str | None:
    """A column's name holds for other data too. A label file does not."""
    from rulelens.data.reading import is_file

    return None if label and is_file(label) else label


def numbers(flag: str, listed: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, listed.split(",")))
    except ValueError:
        raise OptionError(f"{flag} takes numbers with commas between, not {listed!r}.") from None


def image_shape(size: str | None) -> tuple[int, ...] | None:
    if size is None:
        return None
    sides = size.lower().split("x")
    if not all(map(str.isdecimal, sides)):
        raise OptionError(f"--image-size takes a number, or HEIGHTxWIDTH, not {size!r}.")
    return tuple(map(int, sides * 2 if len(sides) == 1 else sides))
