"""The list of commands, and running one so that a failure ends in one line.

Each command imports what it needs when it runs, which keeps --help quick.
"""

import io
import os
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, NoReturn

import typer

import rulelens
from rulelens.cli import checking, exporting, making, own, training, using
from rulelens.cli.groups import expanded
from rulelens.errors import PreprocessingWarning, RulelensError, SuspectDataError
from rulelens.runtime.extras import naming_extras
from rulelens.runtime.progress import showing_progress

INTERRUPTED = 130

app = typer.Typer(
    help="Turn a trained model into a few IF-THEN rules.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
PANELS: dict[str, list[Callable[..., None]]] = {
    "Make rules": [making.demo, making.describe, making.extract, making.layers, training.train],
    "Use rules": [using.evaluate, using.explain, using.predict, own.test, exporting.export],
    "Check and mend the model": [checking.audit, checking.check, checking.repair, checking.compare],
}
for panel, commands in PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(expanded(command))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"rulelens {rulelens.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file or a pipe gets UTF-8 on every system, whatever its code page can spell.
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        with warnings.catch_warnings(), naming_extras(), showing_progress(None):
            warnings.simplefilter("error", PreprocessingWarning)
            warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
            try:
                app(prog_name="rulelens")
            finally:
                sys.stdout.flush()
    except SuspectDataError as error:
        _fail(f"{error.doubt} {_hint(error.doubt)}")
    except RulelensError as error:
        _fail(str(error))
    except PreprocessingWarning as warning:
        _fail(f"{warning} {_hint(str(warning))}")
    except OSError as error:
        if error.filename is None:
            _discard_output()
        if isinstance(error, BrokenPipeError):  # The reader has seen enough, as `head` does.
            sys.exit(1)
        _fail(f"Cannot use {error.filename or 'the output'}: {error.strerror or error}.")
    except MemoryError:
        _fail("There is not enough memory. Use fewer samples, or a later cut.")
    except SystemExit as leaving:
        if leaving.code == INTERRUPTED:
            print("Interrupted.", file=sys.stderr, flush=True)
            # A normal exit would wait for the threads, and one may be compiling a kernel.
            os._exit(INTERRUPTED)
        raise


def _hint(doubt: str) -> str:
    scaling = "See --scale, --mean and --std. " * ("preprocessing" in doubt)
    return f"{scaling}--anyway goes on regardless."


def _discard_output() -> None:
    """Or Python would try to write it again on its way out, and print the error a second time."""
    with suppress(OSError):
        sys.stdout.close()


def _fail(message: str) -> NoReturn:
    printable = "".join(char if char.isprintable() else repr(char)[1:-1] for char in message)
    sys.exit(f"Error: {printable}")
