"""Running a command, and ending in one line when it fails."""

import os
import sys
import warnings
from typing import NoReturn

from rulelens.cli.app import app
from rulelens.errors import PreprocessingWarning, RulelensError

INTERRUPTED = 130


def main() -> None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", PreprocessingWarning)
            warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
            app(prog_name="rulelens")
    except RulelensError as error:
        _fail(str(error))
    except PreprocessingWarning as warning:
        hint = "See --scale, --mean and --std. " * ("preprocessing" in str(warning))
        _fail(f"{warning} {hint}--anyway goes on regardless.")
    except MemoryError:
        _fail("There is not enough memory. Use fewer samples, or a later cut.")
    except SystemExit as leaving:
        if leaving.code == INTERRUPTED:
            print("Interrupted.", file=sys.stderr, flush=True)
            # A normal exit would wait for the threads, and one may be compiling a kernel.
            os._exit(INTERRUPTED)
        raise


def _fail(message: str) -> NoReturn:
    printable = "".join(char if char.isprintable() else repr(char)[1:-1] for char in message)
    sys.exit(f"Error: {printable}")
