"""Put a page for a table model beside its peers. Runs are merged into the recorded results."""

import sys
from functools import partial
from importlib.util import find_spec

import numpy as np

from benchmarks import command, public_tables
from benchmarks.public_tables import HELD_OUT, SOURCES, PublicTable
from benchmarks.store import Row, Store
from benchmarks.tables.tables import describe
from benchmarks.tables.task import Task, answers_of
from benchmarks.tables.tools import TOOLS, runs

SIZES, QUICK_SIZES = (10, 20, 40, 80), (3,)
CAP = 60


def main(arguments: list[str] | None = None) -> None:
    parser = command.parser_for("tables", __doc__)
    add = parser.add_argument
    add("--tables", nargs="+", choices=list(SOURCES), default=list(HELD_OUT))
    add("--tools", nargs="+", choices=list(TOOLS), default=list(TOOLS))
    caps = f"for a run of TE2Rules; {CAP} by default"
    add("--cap", type=command.positive, default=CAP, metavar="SECONDS", help=caps)
    given = parser.parse_args(arguments)

    with command.recording("tables", given, describe) as store:
        if given.page:
            return
        tools = _installed(given.tools, required=not given.quick)
        for name in ["toy"] if given.quick else given.tables:
            if given.quick:
                task, title = Task.of(_toy(), QUICK_SIZES), "Toy"
            else:
                task = Task.of(public_tables.load(name), SIZES)
                title = f"{SOURCES[name].title} ({SOURCES[name].model})"
            facts = {"table": name, "title": title} | _facts(task)
            _forget(store, name, tools)
            for tool, row in runs(task, tools, given.cap):
                key = f"{name}: {tool}" + (f", {row['limit']}" if row["limit"] else "")
                keep = store.put if row["status"] == "unfit" else partial(command.record, store)
                keep(key, facts | {"tool": tool} | row)


def _installed(tools: list[str], required: bool) -> list[str]:
    missing = [name for name in tools if not find_spec(TOOLS[name].module.partition(".")[0])]
    if missing and required:
        raise SystemExit(
            f"Not installed: {', '.join(missing)}. Run `make benchmark`, or choose --tools."
        )
    if missing:
        print(f"Not installed, so skipped: {', '.join(missing)}", file=sys.stderr)
    return [name for name in tools if name not in missing]


def _facts(task: Task) -> Row:
    counts = np.bincount(answers_of(task.table, task.table.test))
    return {
        "rows": len(task.train),
        "columns": task.table.train.shape[1],
        "classes": len(task.table.model.classes_),
        "test_rows": len(task.test),
        "baseline": float(counts.max() / counts.sum()),
    }


def _forget(store: Store, name: str, tools: list[str]) -> None:
    """A run that now finishes must not leave the row of one that did not."""
    rows = store.rows().items()
    store.keep({key: row for key, row in rows if row["table"] != name or row["tool"] not in tools})


def _toy() -> PublicTable:
    import pandas as pd
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import GradientBoostingClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"kind": rng.choice([*"abc"], 300), "age": rng.integers(10, size=300)})
    labels = ((rows.kind == "a") & (rows.age > 2)).to_numpy(int)
    encoder = OneHotEncoder(sparse_output=False)
    columns = make_column_transformer((encoder, ["kind"]), remainder="passthrough")
    trees = GradientBoostingClassifier(n_estimators=3, learning_rate=1, random_state=0)
    model = make_pipeline(columns, trees).fit(rows[:200], labels[:200])
    return PublicTable(model, rows[:200], rows[200:], labels[:200], labels[200:])


if __name__ == "__main__":
    main()
