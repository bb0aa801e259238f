"""The errors that a user can cause. Each message names the input, the fault and the remedy."""


class RulelensError(ValueError):
    """Base of every error that a user can cause."""


class DataError(RulelensError):
    """Samples or labels that cannot be used."""


class OneClassError(DataError):
    """Samples that all get the same answer, so that rules have nothing to tell apart."""


class SuspectDataError(DataError):
    """Samples that could be used, but look broken. `anyway` turns this into a warning."""

    def __init__(self, doubt: str) -> None:
        super().__init__(doubt)
        self.doubt = doubt

    def __str__(self) -> str:
        return f"{self.doubt} If that is as it should be, pass anyway=True."


class ModelError(RulelensError):
    """A model that cannot be loaded, run or cut."""


class OptionError(RulelensError):
    """An option with an impossible value."""


class RuleFileError(RulelensError):
    """A rule file that is damaged, or that belongs to another model."""


class UnfitFeaturesError(DataError):
    """These samples cannot be given the kind of feature that was asked for."""


class OtherModelError(RuleFileError):
    """The rules were made for another model."""


class LimitError(RulelensError):
    """A file or a job that is too large."""


class ClusterError(RulelensError):
    """A Dask cluster that cannot be reached, or that cannot do the work."""


class PreprocessingWarning(UserWarning):
    """The model behaves as if its inputs were not prepared as in training."""


class TruncationWarning(UserWarning):
    """Some texts were longer than the model takes."""


def first_line(error: BaseException, limit: int = 240) -> str:
    """Another library's error, cut down to fit inside a one-line message."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    if not lines:
        return type(error).__name__
    # TorchScript puts a traceback first and the cause last.
    line = lines[-1] if any(line.startswith("Traceback") for line in lines) else lines[0]
    return line if len(line) <= limit else line[: limit - 3] + "..."
