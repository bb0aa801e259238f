"""The command that hands rules to other systems."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

import rulelens
from rulelens.cli import arguments as shared
from rulelens.cli.arguments import OUTPUT
from rulelens.cli.output import reserve, tell
from rulelens.errors import OptionError
from rulelens.runtime.files import write_text

SQL = "SQL"


class Format(StrEnum):
    sql = "sql"
    python = "python"
    csv = "csv"
    markdown = "markdown"
    dimlpfidex = "dimlpfidex"


# A .json file is left out: nobody should get dimlpfidex's format without asking for it.
SUFFIXES = {".sql": Format.sql, ".py": Format.python, ".csv": Format.csv, ".md": Format.markdown}


def export(
    rules: shared.RuleFile,
    format: Annotated[
        Format | None,
        Option("--format", "-f", help="By default, what -o ends in.", rich_help_panel=OUTPUT),
    ] = None,
    out: Annotated[
        Path | None,
        Option("--out", "-o", help="The file; standard output by default.", rich_help_panel=OUTPUT),
    ] = None,
    overwrite: shared.Overwrite = False,
    table: Annotated[
        str | None, Option(help="The table to read; 'samples' by default.", rich_help_panel=SQL)
    ] = None,
    schema: Annotated[
        str | None, Option(help="The schema that holds the table.", rich_help_panel=SQL)
    ] = None,
    keep: Annotated[
        list[str] | None,
        Option(help="A column to pass through, such as the key. May repeat.", rich_help_panel=SQL),
    ] = None,
) -> None:
    """Write the rules as SQL, as a Python file, as a table, or for dimlpfidex."""
    format = format or (SUFFIXES.get(out.suffix.lower()) if out else None)
    if format is None:
        raise OptionError(f"Choose a --format: {', '.join(Format)}.")
    given = {"table": table, "schema": schema, "keep": keep}
    settings = {name: value for name, value in given.items() if value is not None}
    if settings and format != Format.sql:
        raise OptionError(f"--{next(iter(settings))} is for --format sql only. Leave it out.")
    reserve([out] if out else [], overwrite)

    found = rulelens.load(rules)
    text = getattr(found.rules, f"to_{format}")(**settings)
    if out:
        write_text(out, text)
        tell(f"Wrote {out}")
    else:
        # Bytes, so that a redirected file is the same UTF-8 on every system.
        sys.stdout.buffer.write(text.encode())
    if found.cut != "input" and format not in (Format.csv, Format.markdown):
        tell(
            f"These rules test the features before layer {found.cut!r}, not the input. "
            "explanation.features(x) computes them."
        )
