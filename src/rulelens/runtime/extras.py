"""The packages that only some users need, and the error that says how to get one."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rulelens.errors import RulelensError

# For each package, the extra in pyproject.toml that installs it.
EXTRAS = {
    "torch": "torch",
    "onnx": "onnx",
    "onnxruntime": "onnx",
    "keras": "keras",
    "transformers": "transformers",
    "sentencepiece": "naming",
    "pyarrow": "parquet",
    "dask": "dask",
    "distributed": "dask",
}


class MissingExtraError(RulelensError, ImportError):
    """A job that needs a package which a plain install leaves out."""


@contextmanager
def naming_extras() -> Iterator[None]:
    """Give the install command in place of any error that a missing extra has caused."""
    try:
        yield
    except Exception as error:
        if package := _missing(error):
            raise MissingExtraError(
                f"This needs {package}, which is not installed. It comes with "
                f"rulelens[{EXTRAS[package]}]. In your clone of rulelens, run: "
                f"pip install '.[{EXTRAS[package]}]'"
            ) from None
        raise


def _missing(error: BaseException | None) -> str | None:
    while error and not isinstance(error, ModuleNotFoundError):
        error = error.__cause__
    package = (getattr(error, "name", None) or "").partition(".")[0]
    return package if package in EXTRAS and not sys.modules.get(package) else None
