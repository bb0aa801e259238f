"""How often an audit finds planted bans, and how often it reports what is not there.

python -m benchmarks.groups [--seeds 10] [--rows 5000]
"""

import argparse
from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd

import rulelens

Planted = Callable[[pd.DataFrame], pd.Series]

PROTECTED = ["sex", "age", "nation", "faith"]
BANS: dict[str, Planted] = {
    "nothing": lambda t: t.age < 0,
    "one group, 0.5%": lambda t: t.nation == "X",
    "a pair of groups, 0.5%": lambda t: (t.sex == "F") & (t.nation == "D"),
    "a group and a range, 0.8%": lambda t: (t.sex == "M") & (t.age >= 79),
    "a group and another column, 0.5%": lambda t: (t.nation == "C") & (t.job == 3),
}


def people(rng: np.random.Generator, count: int) -> pd.DataFrame:
    """The model does not take `faith`."""
    nations = rng.choice(list("ABCDX"), count, p=[0.5, 0.325, 0.16, 0.01, 0.005])
    return pd.DataFrame(
        {
            "income": rng.lognormal(10.6, 0.4, count).round(),
            "debt": rng.gamma(2, 5000, count).round(),
            "age": rng.integers(18, 80, count),
            "years": rng.integers(0, 30, count),
            "sex": pd.Categorical(rng.choice(["F", "M"], count)),
            "nation": pd.Categorical(nations),
            "home": pd.Categorical(rng.choice(["rent", "own", "mortgage"], count)),
            "job": pd.Categorical(rng.integers(0, 30, count)),
            "faith": pd.Categorical(rng.choice(list("pqrs"), count, p=[0.6, 0.3, 0.09, 0.01])),
        }
    )


def bank(banned: Planted) -> Callable[[pd.DataFrame], np.ndarray]:
    """It wavers a little with the protected columns, as fitted models do."""

    def decide(t: pd.DataFrame) -> np.ndarray:
        wobble = np.sin(t.income + t.age + (t.sex == "M") + 2 * (t.nation == "B"))
        score = t.income / 1e4 - t.debt / 8e3 + t.years / 15 + (t.home == "own") + 0.15 * wobble
        return ((score > 4.7) & ~banned(t)).to_numpy(int)

    return decide


@cache
def explained(banned: Planted) -> rulelens.Explanation:
    train = people(np.random.default_rng(1000), 1000).drop(columns="faith")
    return rulelens.extract(bank(banned), train, max_rules=2, progress=False)


def bans(planted: Planted, table: pd.DataFrame) -> tuple[bool, bool]:
    """Whether exactly the group was found, and whether any other group or a proxy was."""
    audit = explained(planted).audit(table, protected=PROTECTED, progress=False)
    exact = [(own.gets.count, own.gets.total) == (0, planted(table).sum()) for own in audit.treated]
    return any(exact), not all(exact) or any(own.proxies for own in audit.protected.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--rows", type=int, default=5000)
    options = parser.parse_args()
    counts = np.zeros((len(BANS), 2), int)
    for seed in range(options.seeds):
        table = people(np.random.default_rng(seed), options.rows)
        counts += [bans(planted, table) for planted in BANS.values()]
        print(f"After {seed + 1} seeds")
        for name, (found, false) in zip(BANS, counts, strict=True):
            print(f"  {name}: found {found}, something else {false}", flush=True)


if __name__ == "__main__":
    main()
