"""What a user asks of an extraction."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Final, Literal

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
