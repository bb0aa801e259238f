"""The tools, where each applies, and running them on one table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib import import_module

import numpy as np

from benchmarks.isolation import Clock, isolated
from benchmarks.store import Row
from benchmarks.tables import ebm, learners
from benchmarks.tables.task import Fit, Task

OURS = "rulelens"


@dataclass(frozen=True)
class Tool:
    title: str
    module: str
    fits: Callable[[Task], Iterator[Fit]] | None
    """None for TE2Rules, which needs a cap, and so a process of its own."""
    two_classes: bool = False


TOOLS = {
    OURS: Tool("rulelens", "rulelens", learners.pages),
    "tree": Tool("decision tree", "sklearn.tree", learners.trees),
    "figs": Tool("FIGS", "imodels", learners.figs),
    "rulefit": Tool("RuleFit", "imodels", learners.rulefit, two_classes=True),
    "te2rules": Tool("TE2Rules", "te2rules", None, two_classes=True),
    "ebm": Tool("EBM", "interpret.glassbox", ebm.machines),
}


def runs(task: Task, names: list[str], cap: float) -> Iterator[tuple[str, Row]]:
    """Each tool's rows: one for each size, or one that says why there are none."""
    obstacles = {name: _obstacle(name, task) for name in names}
    for name, obstacle in obstacles.items():
        if obstacle:
            yield name, {"status": "unfit", "reason": obstacle, "limit": None}
    if together := [name for name in names if TOOLS[name].fits and not obstacles[name]]:
        outcome = isolated(partial(_in_turn, task=task, names=together))
        for name in together:
            if outcome.status == "done":
                yield from ((name, task.scored(fit)) for fit in outcome.value[name])
            else:
                yield name, outcome.figures() | {"limit": None}
    if "te2rules" in names and not obstacles["te2rules"]:
        yield from (("te2rules", row) for row in _te2rules(task, cap))


def _obstacle(name: str, task: Task) -> str:
    if TOOLS[name].two_classes and len(np.unique(task.classes)) > 2:
        return "needs two classes"
    if name == "te2rules" and not hasattr(task.table.model[-1], "estimators_"):
        return "needs a tree ensemble"
    return ""


def _in_turn(_: Clock, task: Task, names: list[str]) -> dict[str, list[Fit]]:
    found = {}
    for name in names:
        import_module(TOOLS[name].module)
        if fits := TOOLS[name].fits:
            found[name] = list(fits(task))
    return found


def _te2rules(task: Task, cap: float) -> list[Row]:
    """Its authors advise two stages or three. Where two do not finish, one is better than none."""
    for stages in (2, 1):
        outcome = isolated(partial(learners.te2rules, task=task, stages=stages), cap)
        if outcome.status != "capped":
            break
    if outcome.status != "done":
        return [outcome.figures() | {"limit": None}]
    return [task.scored(fit) for fit in outcome.value]
