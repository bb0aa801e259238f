"""The command that hands rules to other systems."""

import sys
from pathlib import Path
from typing import Annotated, Literal, get_args

import rulelens
from rulelens.cli import arguments as shared
from rulelens.cli.arguments import OUTPUT, option
from rulelens.cli.output import reserve, tell
from rulelens.errors import OptionError
from rulelens.runtime.files import write_text

SQL = "SQL"


Format = Literal["sql", "python", "csv", "markdown", "dimlpfidex"]
# A .json file is left out: nobody should get dimlpfidex's format without asking for it.
SUFFIXES: dict[str, Format] = {".sql": "sql", ".py": "python", ".csv": "csv", ".md": "markdown"}


def export(
    rules: shared.RuleFile,
    format: Annotated[
        Format | None, option(OUTPUT, "By default, what -o ends in.", "--format", "-f")
    ] = None,
    out: Annotated[
        Path | None, option(OUTPUT, "The file; standard output by default.", "--out", "-o")
    ] = None,
    overwrite: shared.Overwrite = False,
    table: Annotated[str | None, option(SQL, "The table to read; 'samples' by default.")] = None,
    schema: Annotated[str | None, option(SQL, "The schema that holds the table.")] = None,
    keep: Annotated[
        list[str] | None, option(SQL, "A column to pass through, such as the key. May repeat.")
    ] = None,
    text_column: Annotated[str | None, option(SQL, "For words; 'text' by default.")] = None,
) -> None:
    """Write the rules as SQL, as a Python file, as a table, or for dimlpfidex."""
    format = format or (SUFFIXES.get(out.suffix.lower()) if out else None)
    if format is None:
        raise OptionError(f"Choose a --format: {', '.join(get_args(Format))}.")
    given = {"table": table, "schema": schema, "keep": keep, "text_column": text_column}
    settings = {name: value for name, value in given.items() if value is not None}
    if settings and format != "sql":
        flag = next(iter(settings)).replace("_", "-")
        raise OptionError(f"--{flag} is for --format sql only. Leave it out.")
    reserve([out] if out else [], overwrite)

    found = rulelens.load(rules)
    text = getattr(found.rules, f"to_{format}")(**settings)
    if out:
        write_text(out, text)
        tell(f"Wrote {out}")
    else:
        # Bytes, so that a redirected file is the same UTF-8 on every system.
        sys.stdout.buffer.write(text.encode())
    space, runs = found.extractor.space, format in ("sql", "python")
    if runs and found.rules.feature(0).phrase:
        return
    if (found.cut != "input" or not space.movable) and format not in ("csv", "markdown"):
        tested = f"the features before layer {found.cut!r}" if space.movable else space.subject
        tell(f"These rules test {tested}, not the input. explanation.features(x) computes them.")
