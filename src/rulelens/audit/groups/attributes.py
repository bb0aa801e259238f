"""The protected columns that a user names, each divided into groups."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rulelens.data.dataset import Dataset
from rulelens.data.table_files import read_table
from rulelens.data.tables.codebook import Codebook
from rulelens.data.tables.columns import Columns, as_frame, find_column, is_frame, rare_name
from rulelens.errors import DataError, LimitError, OptionError
from rulelens.features.activations import Activations
from rulelens.features.values import is_flag
from rulelens.rules.condition import Condition
from rulelens.rules.feature import Feature
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.spelling import folded
from rulelens.rules.wording import premise, value_text

MOST_PROTECTED = 16
# Up to so many numbers are a group each. More fall into bands of about equal size.
FEW_NUMBERS, BANDS = 12, 4
# For the sake of a round number, the edge of a band may pass this share of the rows.
LEEWAY = 0.05
BY_VALUES = "Give its values, as in protected={{{!r}: values}}."


@dataclass(frozen=True)
class Attribute:
    """A protected column in some samples."""

    name: str
    index: int | None
    """Its place among the features, if the model takes it."""
    groups: tuple[str, ...]
    members: np.ndarray
    """Each sample's group, or -1 where that is too small to be shown."""


def attributes_of(
    protected: Any, source: Any, rules: RuleSet, activations: Activations
) -> list[Attribute]:
    """From names of columns, of the model or else of the `source`; or from names with values."""
    if len(given := dict(_named(protected))) > MOST_PROTECTED:
        raise LimitError(f"{len(given)} columns are protected, and the limit is {MOST_PROTECTED}.")
    editor = activations.extractor.modality.editor
    columns = editor.variables(rules, activations) if given else []
    by_spelling = {folded(own.feature.name): own for own in columns}
    by_name = {own.feature.name: own for own in columns}
    found = {}
    for name, cells in given.items():
        column = by_name.get(str(name)) or by_spelling.get(folded(name))
        column = column or by_name.get(rare_name(str(name)))
        if column is None and isinstance(name, int | np.integer) and 0 <= name < len(columns):
            column = columns[name]
        if column and cells is not None:
            raise OptionError(
                f"The model has a column {name!r}. Protect it by name alone, as in "
                f"protected=[{name!r}], or give these values another name."
            )
        if column:
            feature, values = column.feature, column.cells
        else:
            cells = _cells_in(source, name) if cells is None else cells
            feature, values = _encoded(str(name), cells, activations)
        groups = _groups(feature, values, activations)
        found[feature.name] = Attribute(feature.name, column.index if column else None, *groups)
    return list(found.values())


def bands(values: np.ndarray, count: int, feature: Feature) -> list[float]:
    """Round edges that part the numbers about evenly."""
    from rulelens.search.slices import roundest
    from rulelens.search.thresholds import Observations

    present = np.sort(values[~np.isnan(values)])
    known = Observations(present, not (present % 1).any(), feature.clock)
    marks = present[np.arange(1, count) * len(present) // count]
    # A value that many share, such as zero, is a band by itself.
    marks = np.where(marks > present[0], marks, present[present > present[0]][0])
    return sorted({roundest(known, *known.about(mark, LEEWAY)) for mark in np.unique(marks)})


def _named(protected: Any) -> Iterator[tuple[Any, Any]]:
    if is_frame(protected) or isinstance(protected, Mapping):
        yield from (as_frame(protected) if is_frame(protected) else protected).items()
        return
    single = isinstance(protected, str | int) or hasattr(protected, "to_frame")
    single = single and not hasattr(protected, "get_loc")  # A pandas Index is a list of names.
    for item in () if protected is None else [protected] if single else protected:
        if isinstance(item, str | int | np.integer):
            yield item, None
        elif getattr(item, "name", None) is not None:
            yield item.name, item
        else:
            raise OptionError(f"A protected column needs a name. {BY_VALUES.format('sex')}")


def _cells_in(source: Any, name: Any) -> Any:
    table = source.inputs if isinstance(source, Dataset) else source
    if isinstance(table, str | os.PathLike) and Path(table).is_file():
        table = read_table(table, columns={})
    if not is_frame(table):
        raise OptionError(
            f"The model has no column {name!r}, and the audit was given no table that does. "
            + BY_VALUES.format(name)
        )
    return as_frame(table)[find_column(as_frame(table), name)]


def _encoded(name: str, cells: Any, activations: Activations) -> tuple[Feature, np.ndarray]:
    import pandas as pd

    if np.shape(cells) != (len(activations),):
        raise DataError(
            f"The protected column {name!r} has shape {np.shape(cells)}. It needs one value for "
            f"each of the {len(activations):,} samples."
        )
    if activations.shuffled:
        raise DataError(
            f"The loader shuffles, so the values of {name!r} might be paired with the wrong "
            "samples. Pass a loader that keeps a fixed order."
        )
    own = cells.array if isinstance(cells, pd.Series) else pd.Series(np.asarray(cells, object))
    # The row number keeps equal values from being taken for copies of one sample.
    frame = pd.DataFrame({0: own, 1: np.arange(len(own))}).infer_objects().rename(columns={0: name})
    column = Columns.of(frame).columns[0]
    codebook, matrix = Codebook(Columns((column,))).read(frame[[name]])
    if column.kind == "category":
        return Feature(name, codebook.categories(0).names or ("something else",)), matrix[:, 0]
    flag = not column.clock and is_flag(name, 0, matrix[:, 0])
    return Feature(name, flag=flag, clock=column.clock), matrix[:, 0]


def _groups(
    feature: Feature, values: np.ndarray, activations: Activations
) -> tuple[tuple[str, ...], np.ndarray]:
    gaps, title = np.isnan(values), feature.title
    distinct = np.unique(values[~gaps])
    if feature.categories or len(distinct) <= FEW_NUMBERS:
        parts = [
            (f"{title} is {value_text(feature, at)}", values == at)
            for at in _listed(feature, distinct)
        ]
    else:
        edges = bands(values, BANDS, feature)
        lows = [(), *((Condition(0, ">=", edge),) for edge in edges)]
        highs = [*((Condition(0, "<", edge),) for edge in edges), ()]
        ranges = (Rule(0, (*low, *high)) for low, high in zip(lows, highs, strict=True))
        parts = [(premise(own, lambda _: feature), own.fires(values[:, None])) for own in ranges]
    rest = f"{title} is something else"
    parts = [(text, rows) for text, rows in parts if text != rest and activations.shared(rows)]
    others = ~np.any([gaps, *(rows for _, rows in parts)], axis=0)
    last = (rest, others), (f"{title} is missing", gaps)
    parts += [(text, rows) for text, rows in last if activations.shared(rows)]
    members = np.full(len(values), -1)
    for number, (_, rows) in enumerate(parts):
        members[rows] = number
    return tuple(text for text, _ in parts), members


def _listed(feature: Feature, distinct: np.ndarray) -> list[float]:
    return (
        distinct[distinct < len(feature.categories)] if feature.categories else distinct
    ).tolist()
