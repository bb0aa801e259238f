"""Every tool on one problem, in a process of its own."""

import pickle
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.isolation import Clock, timed
from benchmarks.store import Row
from benchmarks.texts import models
from benchmarks.texts.tools import TOOLS

# A first run on so many texts does the lazy imports.
WARM_UP = 300


def measure(_: Clock, file: Path, sizes: tuple[int, ...]) -> list[Row]:
    problem, rows = pickle.loads(file.read_bytes()), []
    wanted = problem.pipeline.predict(problem.test)
    for name, tool in TOOLS.items():
        few = problem.train[:: max(1, len(problem.train) // WARM_UP)]
        tool(models.Counted(problem.pipeline), few, sizes[-1])
        for limit in sizes:
            model = models.Counted(problem.pipeline)
            seconds, (size, answer) = timed(partial(tool, model, problem.train, limit))
            fidelity = float(np.mean(answer(problem.test) == wanted))
            row = {"status": "done", "tool": name, "limit": limit, "size": size}
            rows.append(row | {"fidelity": fidelity, "calls": model.calls, "seconds": seconds})
    return rows
