"""The command that holds a person's own rules against the model."""

from pathlib import Path
from typing import Annotated

import typer

from rulelens.cli import arguments as shared
from rulelens.cli.arguments import OUTPUT, option
from rulelens.cli.groups import Saved
from rulelens.cli.output import reserve, show, show_json, tell

Own = Annotated[
    str,
    typer.Argument(help="A belief, such as 'IF age >= 30 THEN yes'; or a file of rules."),
]


def test(
    saved: Saved,
    data: shared.DataFile,
    own: Own,
    out: Annotated[
        Path | None, option(OUTPUT, "Save your rules as a rule file.", "--out", "-o")
    ] = None,
    overwrite: shared.Overwrite = False,
    json: shared.Json = False,
) -> None:
    """Test a belief on the model, or score a table of rules that you wrote or edited."""
    from rulelens.extraction.own_rules import is_sentence

    reserve([out] if out else [], overwrite)
    found, dataset = saved.explanation, saved.read(data)
    if is_sentence(own) and "\n" not in own.strip() and not out:
        belief = found.test(own, dataset, anyway=saved.anyway)
        show_json(belief.as_dict()) if json else show(belief)
        return
    found = found.with_rules(own, dataset, anyway=saved.anyway)
    show_json(found.summary(None).as_dict()) if json else show(found.summary(None))
    if out:
        found.save(out)
        tell(f"Wrote {out}")
