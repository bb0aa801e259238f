"""Versioned JSON documents: writing them, and reading any version as the present one."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pydantic

from rulelens.errors import RulelensError, first_line


class Schema(pydantic.BaseModel, extra="forbid", allow_inf_nan=False, defer_build=True):
    """A part of a document. A value that equals its default is left out of the file."""


@dataclass(frozen=True)
class Format:
    name: str
    schema: type[Schema]
    migrations: Sequence[Callable[[dict[str, Any]], dict[str, Any]]]
    """From version 1 to 2, from 2 to 3, and so on."""
    error: type[RulelensError]
    foreign: str
    """What is said of a file of another format."""
    advice: str = ""

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def normalised(self, content: Mapping[str, Any]) -> dict[str, Any]:
        """As the file will hold it. What the schema does not list is an error."""
        return self.schema.model_validate(content).model_dump(mode="json", exclude_defaults=True)

    def text(self, content: Mapping[str, Any], indent: int | None = 1) -> str:
        whole = {"format": self.name, "version": self.version, **self.normalised(content)}
        return json.dumps(whole, indent=indent) + "\n"

    def read(self, file: Path) -> dict[str, Any]:
        """The content in the present version, with its defaults filled in."""
        raw = self.read_bytes(file)
        with self.checking(file):
            content = json.loads(raw)
        if not isinstance(content, dict) or content.pop("format", None) != self.name:
            raise self.error(f"{file} {self.foreign}")
        version = content.pop("version", None)
        if type(version) is not int or not 0 < version <= self.version:
            raise self.error(
                f"{file} has format version {version!r:.20}, and this rulelens reads versions 1 "
                f"to {self.version}. Upgrade rulelens."
            )
        with self.checking(file):
            for migrate in self.migrations[version - 1 :]:
                content = migrate(content)
            return self.schema.model_validate(content).model_dump()

    def read_bytes(self, file: Path) -> bytes:
        try:
            return file.read_bytes()
        except OSError as error:
            raise self.error(f"Cannot read {file}: {error.strerror}.{self.advice}") from error

    @contextmanager
    def checking(self, file: Path) -> Iterator[None]:
        """Whatever fails inside is taken for damage to the file."""
        try:
            yield
        except pydantic.ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"]))[:120] or "its top"
            cause = fault["msg"].removeprefix("Value error, ")
            raise self.error(f"{file} is damaged at {place!r}: {cause}.{self.advice}") from error
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise self.error(f"{file} is damaged: {first_line(error)}.{self.advice}") from error


def plain(value: Any, kinds: Mapping[type, str]) -> Any:
    """Dataclasses as dicts of their compared fields. Those among the `kinds` are tagged."""
    if is_dataclass(value):
        tag = {"kind": kinds[type(value)]} if type(value) in kinds else {}
        names = (own.name for own in fields(value) if own.compare)
        return tag | {name: plain(getattr(value, name), kinds) for name in names}
    if isinstance(value, Mapping):
        return {key: plain(item, kinds) for key, item in value.items()}
    nested = isinstance(value, tuple) and value and is_dataclass(value[0])
    return [plain(item, kinds) for item in value] if nested else value


def built(kind: type, content: Mapping[str, Any], **given: Any) -> Any:
    """The dataclass again. The `given` fields are those that were built apart, or not stored."""
    stored = (name for name in content if name not in (*given, "kind"))
    return kind(**{n: _adapter(kind, n).validate_python(content[n]) for n in stored}, **given)


@cache
def _adapter(kind: type, name: str) -> pydantic.TypeAdapter[Any]:
    hint: Any = next(own.type for own in fields(kind) if own.name == name)
    return pydantic.TypeAdapter(hint)
