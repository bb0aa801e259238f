"""A table and a model whose reasons can be worked out by hand."""

from functools import cache

import numpy as np
import pandas as pd

import rulelens

GRADES = pd.CategoricalDtype(["low", "mid", "high"], ordered=True)


@cache
def loans(seed=0, count=900):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "income": rng.integers(10, 100, count) * 1000,
            "debt ratio": rng.random(count).round(3),
            "age": rng.integers(18, 80, count),
            "home": rng.choice(["own", "rent", "bed AND board", "farm, let"], count),
            "grade": pd.Series(rng.choice(GRADES.categories, count), dtype=GRADES),
            "since": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 999, count), "D"),
            "score": np.where(rng.random(count) < 0.2, np.nan, rng.integers(0, 9, count)),
            "insured": rng.random(count) < 0.5,
        }
    )


def bank(t):
    sound = (t.income >= 50_000) & (t["debt ratio"] < 0.5)
    return np.where(sound | ((t.home == "own") & (t.grade == "high")), "grant", "refuse")


def explained(method="points"):
    return _explained(method)


@cache
def _explained(method):
    return rulelens.extract(bank, loans(), method=method, size=6)


def applicant(**values):
    usual = {"income": 30_000, "debt ratio": 0.2, "age": 40, "home": "rent", "grade": "mid"}
    return loans()[:1].assign(**usual | values).astype({"grade": GRADES})
