"""Results as plain data, for JSON."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from rulelens.rules.condition import Condition
from rulelens.rules.rate import Rate
from rulelens.runtime.viewable import Viewable


class Figures(Viewable):
    def as_dict(self) -> dict[str, Any]:
        """The fields, and the properties that follow from them."""
        derived = (name for name, own in vars(type(self)).items() if isinstance(own, property))
        return plain(self, *vars(self), *derived)


def plain(item: Any, *names: str) -> dict[str, Any]:
    return {name: _as_json(getattr(item, name)) for name in names}


def _as_json(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_as_json(part) for part in value]
    if isinstance(value, Mapping):
        return {key: _as_json(part) for key, part in value.items()}
    if hasattr(value, "as_dict"):
        return value.as_dict()
    return asdict(value) if isinstance(value, Rate | Condition) else value
