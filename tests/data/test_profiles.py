"""What counts as a broken column, and what is an ordinary subset or drift."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from rulelens.data.tables.codebook import Codebook
from rulelens.data.tables.columns import Columns
from rulelens.data.tables.profiles import Profile, column_faults


def people(count, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "income": rng.normal(50_000, 15_000, count).round(),
            "wealth": rng.lognormal(10, 1.2, count),
            "age": rng.integers(18, 80, count),
            "years": rng.integers(0, 30, count),
            "kilos": rng.normal(75, 12, count).round(1),
            "dose": np.where(rng.random(count) < 0.15, np.nan, rng.uniform(0, 9, count)),
            "gain": np.where(rng.random(count) < 0.92, 0, rng.lognormal(8, 1, count)),
            "score": rng.normal(size=count),
            "note": np.where(rng.random(count) < 0.97, np.nan, rng.random(count)),
            "flag": rng.random(count) < 0.03,
            "region": rng.choice(["north", "south", "east", "west"], count),
            "town": [f"town {at}" for at in rng.integers(400, size=count)],
        }
    )


@cache
def known(count):
    frame = people(count, 0)
    plain = Columns.of(frame)
    matrix, distinct = Codebook(plain).encode(frame), np.ones(count, bool)
    profiled = (
        replace(column, profile=Profile.of(column, values, distinct))
        for column, values in zip(plain.columns, matrix.T, strict=True)
    )
    return Columns(tuple(profiled)), plain


def faults(frame, count=900, profiled=True):
    columns = known(count)[not profiled]
    return column_faults(dict(enumerate(columns.columns)), Codebook(columns).encode(frame))


BROKEN = {
    "income empty": lambda t: np.nan,
    "income half empty": lambda t: t.income.where(t.index % 2 == 0),
    "income in thousands": lambda t: t.income / 1000,
    "income monthly": lambda t: t.income / 12,
    "income partly in cents": lambda t: t.income * np.where(t.index % 2, 100, 1),
    "income standardised": lambda t: (t.income - t.income.mean()) / t.income.std(),
    "income zero": lambda t: 0,
    "income at its mean": lambda t: 50_000,
    "income swapped": lambda t: t.age,
    "wealth in thousands": lambda t: t.wealth / 1000,
    "wealth in cents": lambda t: t.wealth * 100,
    "age in months": lambda t: t.age * 12,
    "age as a share": lambda t: t.age / 80,
    "age -1": lambda t: -1,
    "years in days": lambda t: t.years * 365,
    "kilos in pounds": lambda t: t.kilos * 2.2,
    "dose empty": lambda t: np.nan,
    "dose in grams": lambda t: t.dose / 1000,
    "gain -999": lambda t: -999,
    "score times 100": lambda t: t.score * 100,
    "region empty": lambda t: "",
    "region abbreviated": lambda t: t.region.str[:2],
    "region numbered": lambda t: t.region.factorize()[0],
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_column_is_named_unless_the_rows_are_few(name):
    column = name.split()[0]
    for size, count in [(60, 900), (900, 900), (300, 5000)]:
        frame = people(size, 1).assign(**{column: BROKEN[name]})
        (fault,) = faults(frame, count)
        assert repr(column) in fault
    assert not faults(frame[:5])
    assert not faults(pd.concat([frame[:1], people(200, 2)]))


def test_a_renamed_category_is_broken_and_a_new_one_is_not():
    frame = people(400, 1)
    assert "'region'" in faults(frame.replace({"north": "N."}))[0]
    assert not faults(frame.assign(region=frame.region.mask(frame.index < 100, "abroad")))


@pytest.mark.parametrize("profiled", [True, False], ids=["profile", "version 1"])
@pytest.mark.parametrize(("size", "count"), [(40, 900), (2000, 900), (4000, 5000)])
def test_subsets_and_drift_are_not_broken(size, count, profiled):
    frame = people(size, 1)
    numbers = ["income", "age", "years", "kilos", "dose", "score"] + ["wealth", "gain"] * profiled
    subsets = [
        frame,
        frame[frame.region == "north"],
        frame[frame.flag],
        frame[frame.gain == 0],
        frame[frame.age == 40],
        frame[frame.years == 0],
        frame.assign(income=frame.income * 1.3, age=frame.age + 10, score=frame.score + 1),
        frame.assign(score=frame.score * 2),
        frame.iloc[[0] * 50].assign(age=np.arange(20, 70), dose=1.0, town="town 1"),
    ]
    for name in numbers:
        for share in (0.03, 0.1, 0.4):
            subsets += [
                take(int(share * size) + 1, name) for take in (frame.nlargest, frame.nsmallest)
            ]
    if not profiled:  # Nothing says that a column was always nearly empty, or of rare values.
        subsets = [subset.assign(note=0.5, town=subset.region) for subset in subsets]
    found = [fault for subset in subsets for fault in faults(subset, count, profiled)]
    assert [fault for fault in found if profiled or "'town'" not in fault] == []


@pytest.mark.parametrize("name", ["income empty", "income in thousands", "region abbreviated"])
def test_a_file_of_version_1_still_finds_the_plain_faults(name):
    column = name.split()[0]
    frame = people(200, 1).assign(**{column: BROKEN[name]})
    assert any(repr(column) in fault for fault in faults(frame, profiled=False))
