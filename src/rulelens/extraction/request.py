"""What a user asks of an extraction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Final, Literal

from rulelens.errors import OptionError
from rulelens.options import Options

Auto = Literal["auto"]
AUTO: Final = "auto"


@dataclass(frozen=True)
class Request:
    options: Options = field(default_factory=Options)
    features: str = "units"
    cut: str | None = None
    feature_names: Sequence[str] | None = None
    any_method: bool = False
    """Whether the search chooses the method, whatever the options say."""
    sized: bool = False
    """Whether there is a size. If the options have none, the search chooses it."""
    concepts: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        given = {} if self.concepts is None else self.concepts
        if not isinstance(given, Mapping) or not all(isinstance(n, str) and n for n in given):
            raise OptionError("concepts must be a dict, with a name for each concept as its key.")
