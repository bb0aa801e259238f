"""The choices that steer a search."""

from dataclasses import dataclass
from math import inf
from numbers import Integral, Real
from typing import Literal, get_args

from rulelens.errors import OptionError

Method = Literal["compact", "points", "dimlp"]

# Codes have 16 bits, and some must stay free for the finer thresholds that the method adds.
MOST_STAIRS = 10_000
MOST_CONDITIONS = 200


@dataclass(frozen=True)
class Options:
    """The options of one search. Each is that of `extract` with the same name."""

    method: Method = "compact"
    max_rules: int | None = None
    max_conditions: int | None = None
    stairs: int | None = None
    thorough: bool = False
    seed: int = 0
    max_seconds: float | None = None
    size: int | None = None

    def __post_init__(self) -> None:
        if self.method not in get_args(Method):
            raise OptionError(
                f"method must be 'compact', 'points' or 'dimlp', not {self.method!r}."
            )
        for name, least, most in [
            ("size", 1, None),
            ("max_rules", 1, None),
            ("max_conditions", 1, MOST_CONDITIONS),
            ("stairs", 2, MOST_STAIRS),
            ("seed", 0, None),
        ]:
            if getattr(self, name) is not None or name == "seed":
                object.__setattr__(self, name, whole(name, getattr(self, name), least, most))
        object.__setattr__(self, "thorough", bool(self.thorough))
        if (seconds := self.max_seconds) is not None:
            if isinstance(seconds, bool) or not (isinstance(seconds, Real) and 0 < seconds < inf):
                raise OptionError(f"max_seconds must be a positive number, not {seconds!r}.")
            object.__setattr__(self, "max_seconds", float(seconds))
        limited = self.size or self.max_rules or self.max_conditions or self.max_seconds
        if self.method == "dimlp" and limited:
            raise OptionError(
                "The dimlp method is exact on the training set, so it cannot obey size, max_rules, "
                "max_conditions or max_seconds. Leave them out, or use the compact method."
            )
        if self.method != "dimlp" and self.stairs:
            raise OptionError("stairs belongs to the dimlp method. Choose it, or leave stairs out.")


def whole(name: str, value: object, least: int, most: int | None = None) -> int:
    """The option as a plain int, or an error that gives its range."""
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if least <= number and (most is None or number <= most):
            return number
    span = f"of {least} or more" if most is None else f"from {least} to {most:,}"
    raise OptionError(f"{name} must be a whole number {span}, not {value!r}.")
