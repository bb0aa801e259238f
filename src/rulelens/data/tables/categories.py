"""A category column's values: which of them may be written down, and the code of each."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rulelens.errors import DataError
from rulelens.rules.spelling import TRUTHS, Spellings, as_text, folded, spelling_key
from rulelens.runtime.privacy import is_shared

if TYPE_CHECKING:
    import pandas as pd

    from rulelens.data.tables.columns import Column

# Past the commonest so many, a column's values could hardly make a rule.
MOST_CATEGORIES = 64
MOST_LEVELS = 256
# The widest code, such as a postcode, whose leading zeros are put back.
LONGEST_CODE = 12

Value = bool | int | float | str


def category_fields(cells: "pd.Series", samples: np.ndarray) -> dict[str, Any]:
    """The fields of the `Column` for these cells. Copies of a row have one number in `samples`."""
    import pandas as pd

    positions, distinct = cells.factorize()
    values = [_unboxed(value) for value in distinct]
    groups, keys = pd.factorize(np.array([spelling_key(value) for value in values], object))
    pairs = pd.DataFrame({"value": positions, "sample": samples})[positions >= 0]
    firsts = pairs.assign(value=groups[pairs.value]).drop_duplicates()
    counts = np.bincount(firsts.value, minlength=len(keys))
    # All spellings of a listed value are listed, and so are words for a gap, which are nobody's
    # secret. Else they would be taken for another value than the model got.
    commonest = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
    kept = np.r_[commonest[is_shared(counts[commonest])], np.flatnonzero(keys == "")]
    by_text = {as_text(values[at]): values[at] for at in np.flatnonzero(np.isin(groups, kept))}
    listed = [by_text[text] for text in sorted(by_text)]
    opaque = not listed or not all(isinstance(value, Value) for value in listed)
    fields = {"values": tuple(map(_plain, listed)), "high": max(len(listed) - 1, 0)}
    if cells.dtype == "category":
        fields["ordered"] = bool(cells.cat.ordered)
        opaque = opaque or len(cells.cat.categories) > MOST_LEVELS
        levels = [] if opaque else cells.cat.categories.tolist()
        fields["levels"] = tuple(level if as_text(level) in by_text else None for level in levels)
    return {"kind": "category", "opaque": opaque, **fields}


def digest(value: Any) -> str:
    """Recognises a value without holding it: first under any spelling, then exactly."""
    return f"{_key_digest(value)} {_hashed(repr(_plain(value)))}"


@dataclass(frozen=True)
class Categories:
    """The real value of each code. Those that the column lists come first.

    Any other has a later code, so rules see some other category while the model gets the value.
    """

    column: "Column"
    values: tuple[Any, ...]
    """None for a listed value that the column does not hold, until data has shown it."""
    unlisted: Mapping[str, int] = field(default_factory=dict)
    dtype: "pd.CategoricalDtype | None" = None
    """That of the data, where it tells more than the column's levels."""

    @staticmethod
    def of(column: "Column") -> "Categories":
        return Categories(column, (None,) * len(column.values) if column.opaque else column.values)

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the look-up tables, which can be as large as the values."""
        return Categories, (self.column, self.values, self.unlisted, self.dtype)

    @property
    def names(self) -> tuple[str, ...]:
        """Of the listed values."""
        if not self.column.hashed:
            return self.column.categories
        listed = self.values[: len(self.column.values)]
        return tuple("something else" if value is None else as_text(value) for value in listed)

    def read(self, cells: "pd.Series") -> tuple["Categories", np.ndarray]:
        """These categories with any new ones of the cells, and the cells' codes."""
        positions, distinct = cells.factorize()
        values = list(self.values)
        new: dict[str, int] = {}

        def code(value: Any) -> float:
            text = as_text(value := _unboxed(value))
            if text in self.unlisted:
                return self.unlisted[text]
            if (at := self._listed(value)) is not None:
                if values[at] is None:
                    values[at] = self._restored(value, at)
                return at
            if not spelling_key(value):
                return np.nan
            if (at := self._respelled(value)) is not None:
                return at
            if new.setdefault(text, len(values)) == len(values):
                values.append(value)
            return new[text]

        codes = np.array([*map(code, distinct), np.nan])[positions]
        dtype = cells.dtype if self._tells_more(cells.dtype) else self.dtype
        if not new and dtype is self.dtype and not self.column.opaque:
            return self, codes
        unlisted = {**self.unlisted, **new}
        return Categories(self.column, tuple(values), unlisted, dtype), codes

    def cells(self, codes: np.ndarray) -> "pd.Series | pd.Categorical":
        import pandas as pd

        places = np.where(codes < len(self.values), codes, -1).astype(int)
        if self._levels is not None and ((levels := self._levels[places]) >= 0)[places >= 0].all():
            return pd.Categorical.from_codes(levels, dtype=self._dtype, validate=False)
        cells = pd.Series(self._by_code[places], dtype=object)
        if self.column.hashed and cells[places >= 0].isna().any():
            raise DataError(
                f"Column {self.column.name!r} spells a category otherwise than when the rules "
                "were made. No rule tests it, so the rule file does not hold that spelling. "
                "Spell the values as the model knows them."
            )
        if self.column.dtype != "category":
            return cells
        if (dtype := self._dtype) is None:
            return cells.astype(pd.CategoricalDtype(None, self.column.ordered))
        levels, strange = dtype.categories, cells.notna() & ~cells.isin(dtype.categories)
        if strange.any() and not dtype.ordered:
            dtype = pd.CategoricalDtype([*levels, *cells[strange].unique()])
        # A new value has no place in an order, and is a gap to pandas too.
        return cells.mask(strange & dtype.ordered).astype(dtype)

    @cached_property
    def _by_code(self) -> np.ndarray:
        return np.fromiter([*self.values, np.nan], object)

    @cached_property
    def _levels(self) -> np.ndarray | None:
        """For a pandas Categorical: the level of each code, or -1."""
        if self.column.dtype != "category" or self._dtype is None:
            return None
        known = {level: at for at, level in enumerate(self._dtype.categories)}
        return np.array([*(known.get(value, -1) for value in self.values), -1])

    @cached_property
    def _dtype(self) -> "pd.CategoricalDtype | None":
        import pandas as pd

        if self.dtype is not None or not self.column.levels:
            return self.dtype
        # Levels that are not known keep their places, since a model may read `cat.codes`.
        real: dict[Any, Any] = dict(zip(self.column.values, self.values, strict=False))
        known = real.get if self.column.hashed else lambda level: level
        levels = [known(level) for level in self.column.levels]
        filled = [f"level {at}" if level is None else level for at, level in enumerate(levels)]
        return pd.CategoricalDtype(filled, self.column.ordered)

    def _tells_more(self, dtype: Any) -> bool:
        """Whether the data's own type has the known levels, and the places of others too."""
        column = self.column
        if dtype != "category" or column.dtype != "category":
            return False
        given = dtype.categories.tolist()
        known = column.levels if self.dtype is None else self.dtype.categories.tolist()
        if not known:
            return True
        if self.dtype is None and column.hashed:
            given = list(map(digest, given))
        if column.ordered and dtype.ordered and len(given) > len(known):
            rest = iter(given)
            return all(level in rest for level in known if level is not None)
        fits = (level is None or level == own for level, own in zip(known, given, strict=True))
        return self.dtype is None and len(given) == len(known) and all(fits)

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings(self.column.name, self.column.categories)

    @cached_property
    def _digests(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for at, own in enumerate(self.column.categories):
            for text in (own, own.partition(" ")[0]):
                places.setdefault(text, []).append(at)
        return places

    def _listed(self, value: Any) -> int | None:
        if not self.column.values:
            return None
        if not self.column.hashed:
            return self._spellings.find(value)
        places = self._digests.get(_key_digest(value), [])
        if len(places) > 1:
            places = self._digests.get(digest(value), [])
        return places[0] if places else None

    def _restored(self, value: Any, at: int) -> Any:
        """The listed value that this one spells. A digest tells which guess at it is right."""
        if not self.column.hashed:
            return value
        right = (guess for guess in _guesses(value) if digest(guess) == self.column.values[at])
        return next(right, None if self.column.profile else value)

    @cached_property
    def _unlisted_spellings(self) -> Spellings:
        return Spellings(self.column.name, list(self.unlisted))

    def _respelled(self, value: Any) -> int | None:
        """The code of a rarer value that this one spells. Names and ids are left as they are."""
        if self.column.values:
            with suppress(DataError):
                if (at := self._unlisted_spellings.find(value)) is not None:
                    return len(self.column.values) + at
        return None


def _guesses(value: Any) -> Iterator[Any]:
    text, key = folded(value), spelling_key(value)
    yield from (value, " ".join(str(value).split()))
    for word in (text, key, *(word for word, truth in TRUTHS.items() if truth == key)):
        yield from (word, word.upper(), word.title(), word.capitalize())
    yield from (key.zfill(width) for width in range(LONGEST_CODE + 1))
    for number in (float, int, lambda digits: bool(int(digits))):
        with suppress(ValueError):
            yield number(key)


def _key_digest(value: Any) -> str:
    return _hashed(spelling_key(value) or folded(value))


def _hashed(text: str) -> str:
    return hashlib.blake2s(text.encode(errors="replace"), digest_size=6).hexdigest()


def _unboxed(value: Any) -> Any:
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def _plain(value: Any) -> Value:
    return value if isinstance(value := _unboxed(value), Value) else str(value)
