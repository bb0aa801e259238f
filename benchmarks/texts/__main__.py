"""Put word lists beside sparse logistic regression. Runs are merged into the recorded results."""

import pickle
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import command
from benchmarks.isolation import isolated
from benchmarks.texts import models
from benchmarks.texts.running import measure
from benchmarks.texts.tables import describe
from benchmarks.texts.tools import SIZES

NAMES = [name for name in models.TITLES if name != "toy"]


def main(arguments: list[str] | None = None) -> None:
    parser = command.parser_for("texts", __doc__)
    parser.add_argument("--problems", nargs="+", choices=NAMES, default=NAMES)
    given = parser.parse_args(arguments)

    with command.recording("texts", given, describe) as store, tempfile.TemporaryDirectory() as own:
        if given.page:
            return
        for name in ["toy"] if given.quick else given.problems:
            file, problem = Path(own, name), models.load(name, command.data_folder)
            file.write_bytes(pickle.dumps(problem))
            sizes = (2,) if given.quick else (80,) if name == "decoy" else SIZES
            outcome = isolated(partial(measure, file=file, sizes=sizes))
            facts = {"problem": name, "texts": len(problem.train), "test": len(problem.test)}
            if outcome.status != "done":
                command.record(store, name, facts | outcome.figures())
                continue
            store.keep({key: row for key, row in store.rows().items() if row["problem"] != name})
            for row in outcome.value:
                command.record(store, f"{name}: {row['tool']}, {row['limit']}", facts | row)


if __name__ == "__main__":
    main()
