"""The list of commands. Each imports what it needs when it runs, which keeps --help quick."""

from collections.abc import Callable
from typing import Annotated

import typer

from rulelens.cli import checking, exporting, making, training, using
from rulelens.cli.groups import expanded

app = typer.Typer(
    help="Turn a trained neural network into a few IF-THEN rules.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
PANELS: dict[str, list[Callable[..., None]]] = {
    "Make rules": [making.demo, making.layers, making.extract, training.train],
    "Use rules": [using.evaluate, using.explain, using.predict, exporting.export],
    "Check and mend the model": [checking.audit, checking.repair, checking.compare],
}
for panel, commands in PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(expanded(command))


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"rulelens {version('rulelens')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass
