"""The list of commands. Each imports what it needs when it runs, which keeps --help quick."""

from typing import Annotated

import typer

from rulelens.cli import checking, exporting, making, training, using

app = typer.Typer(
    help="Turn a trained neural network into a few IF-THEN rules.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (making.demo, making.layers, making.extract, training.train):
    app.command(rich_help_panel="Make rules")(command)
for user in (using.evaluate, using.explain, using.predict, exporting.export):
    app.command(rich_help_panel="Use rules")(user)
for checker in (checking.audit, checking.repair, checking.compare):
    app.command(rich_help_panel="Check and mend the model")(checker)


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
