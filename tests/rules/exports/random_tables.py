"""Random tables with gaps and odd names, and random rules on them."""

from dataclasses import dataclass, replace

import numpy as np

from rulelens import Condition, Rule, RuleSet
from rulelens.rules.feature import Feature
from rulelens.rules.rule import RuleStats

ODD = [
    "age", "order", "select", "case", "prediction", "total_0", "rule_0", "kept_0", "t", "features",
    'say "hi"', "it's", "a.b", "a b", " padded ", "x;--", "*/ 1 /*", "back\\slash", "50%", "?",
    "$1", "two\nlines", "return\rhere", "{name}", '"""', "größe", "年齢", "🙂", "=1+1", "NULL",
    "nan", "0.5",
]  # fmt: skip
# Powers of 9 make ties among near misses, and the largest takes the votes past 32 bits.
SUPPORTS = [0, 1, 1, 9, 81, 5000, 2**31 - 1]


@dataclass(frozen=True)
class Table:
    columns: dict[str, list]
    matrix: np.ndarray
    features: dict[int, Feature]


def random_table(rng, n_rows=60, n_columns=8):
    names = [ODD[index] for index in rng.permutation(len(ODD))[:n_columns]]
    columns, codes, features = {}, [], {}
    for index, name in enumerate(names):
        values, coded, categories = _column(rng, index % 6, n_rows)
        gaps = np.flatnonzero(rng.random(n_rows) < 0.15)
        for row in gaps:
            values[row] = np.nan if isinstance(values[row], float) and row % 2 else None
        coded = np.array(coded, float)
        coded[gaps] = np.nan
        columns[name], features[index] = values, Feature(name, categories)
        codes.append(coded)
    return Table(columns, np.column_stack(codes), features)


def random_rules(rng, table, n_rules, n_classes, lengths):
    rules = []
    for _ in range(n_rules):
        conditions = tuple(_condition(rng, table) for _ in range(rng.choice(lengths)))
        support = int(rng.choice(SUPPORTS))
        rules.append(Rule(int(rng.integers(n_classes)), conditions, RuleStats(support, support)))
    names = [*rng.permutation(ODD).tolist(), *map(str, range(n_classes))][:n_classes]
    return RuleSet(tuple(rules), tuple(names), len(table.columns), table.features)


def _column(rng, kind, n_rows):
    """The user's values, their codes in the matrix, and the categories. Code 3 is unseen."""
    codes = rng.integers(4, size=n_rows)
    if kind == 0:
        values = rng.normal(size=n_rows) * 10.0 ** rng.integers(-12, 18)
    elif kind == 1:
        texts = rng.permutation([*ODD, "", "AGE"])[:3].tolist()
        texts.append("never met")
        return [texts[code] for code in codes], codes, tuple(texts[:3])
    elif kind == 2:
        values = rng.integers(-5, 5, n_rows)
    elif kind == 3:
        values = rng.random(n_rows) < 0.5
    elif kind == 4:
        values = rng.normal(size=n_rows).round(1)
    else:
        stored = np.array([-1, 0, 250 if rng.random() < 0.5 else 2.5, 7])
        return stored[codes].tolist(), codes, ("-1", "0", str(stored[2]))
    return values.tolist(), values, ()


def _condition(rng, table):
    return replace(_test(rng, table), or_missing=bool(rng.random() < 0.2))


def _test(rng, table):
    index = int(rng.integers(len(table.columns)))
    if rng.random() < 0.15:
        return Condition(index, str(rng.choice(["missing", "present"])))
    if table.features[index].categories:
        chosen = tuple(np.flatnonzero(rng.random(3) < 0.5).tolist())
        return Condition(index, str(rng.choice(["in", "not in"])), categories=chosen)
    # A threshold right on an observed value shows any literal that is read a little off.
    values = table.matrix[:, index]
    threshold = float(rng.choice(values[~np.isnan(values)]))
    return Condition(index, str(rng.choice(["<", ">="])), threshold)
