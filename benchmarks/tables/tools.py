"""The tools, where each applies, and running them on one table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib import import_module

import numpy as np

from benchmarks.isolation import Clock, Outcome, isolated
from benchmarks.store import Row
from benchmarks.tables import ebm, learners
from benchmarks.tables.task import Fit, Task

OURS = "rulelens"


@dataclass(frozen=True)
class Tool:
    title: str
    module: str
    fits: Callable[[Task], Iterator[Fit]] | None = None
    two_classes: bool = False
    stages: int = 0
    """Of TE2Rules, which needs a cap, and so a process of its own."""


TOOLS = {
    OURS: Tool("rulelens", "rulelens", learners.pages),
    "tree": Tool("decision tree", "sklearn.tree", learners.trees),
    "soft-tree": Tool("tree on probabilities", "sklearn.tree", partial(learners.trees, soft=True)),
    "figs": Tool("FIGS", "imodels", learners.figs),
    "rulefit": Tool("RuleFit", "imodels", learners.rulefit, two_classes=True),
    "te2rules-1": Tool("TE2Rules with one stage", "te2rules", two_classes=True, stages=1),
    "te2rules-2": Tool("TE2Rules with two stages", "te2rules", two_classes=True, stages=2),
    "ebm": Tool("EBM", "interpret.glassbox", ebm.machines),
}


def runs(task: Task, names: list[str], cap: float) -> Iterator[tuple[str, Row]]:
    """Each tool's rows: one for each size, or one that says why there are none."""
    obstacles = {name: _obstacle(name, task) for name in names}
    for name, obstacle in obstacles.items():
        if obstacle:
            yield name, {"status": "unfit", "reason": obstacle, "limit": None}
    fit = [name for name in names if not obstacles[name]]
    if together := [name for name in fit if TOOLS[name].fits]:
        outcome = isolated(partial(_in_turn, task=task, names=together))
        for name in together:
            yield from ((name, row) for row in _rows(task, outcome, name))
    for name in fit:
        if TOOLS[name].stages:
            outcome = isolated(partial(_staged, task=task, name=name), cap)
            yield from ((name, row) for row in _rows(task, outcome, name))


def _rows(task: Task, outcome: Outcome, name: str) -> list[Row]:
    if outcome.status != "done":
        return [outcome.figures() | {"limit": None}]
    return [task.scored(fit) for fit in outcome.value[name]]


def _obstacle(name: str, task: Task) -> str:
    if TOOLS[name].two_classes and len(np.unique(task.classes)) > 2:
        return "needs two classes"
    if TOOLS[name].stages and not hasattr(task.table.model[-1], "estimators_"):
        return "needs a tree ensemble"
    return ""


def _in_turn(_: Clock, task: Task, names: list[str]) -> dict[str, list[Fit]]:
    found = {}
    for name in names:
        import_module(TOOLS[name].module)
        if fits := TOOLS[name].fits:
            found[name] = list(fits(task))
    return found


def _staged(clock: Clock, task: Task, name: str) -> dict[str, list[Fit]]:
    return {name: learners.te2rules(clock, task, TOOLS[name].stages)}
