"""Measure time and memory on large problems. Runs are merged into the recorded results."""

import argparse
from collections.abc import Callable
from dataclasses import asdict
from functools import partial

from benchmarks import command
from benchmarks.isolation import Clock, isolated
from benchmarks.scale import vgg
from benchmarks.scale.cases import cases, generated
from benchmarks.scale.tables import NAMES, describe
from benchmarks.store import Row

# These repeat another case's samples in another form, and take a minute or two each.
USUAL = [name for name in NAMES if name not in ("csv", "parquet", "loader")]


def main(arguments: list[str] | None = None) -> None:
    parser = command.parser_for("scale", __doc__)
    add = parser.add_argument
    add("--cases", nargs="+", choices=NAMES, default=USUAL, help="--quick leaves out vgg")
    add("--cap", type=command.positive, default=600, metavar="SECONDS", help="600 by default")
    add("--threads", type=int, default=2, help="2 by default")
    given = parser.parse_args(arguments)

    with command.recording("scale", given, describe) as store:
        if given.page:
            return
        names = [name for name in given.cases if not (given.quick and name == "vgg")]
        # All are planned first, so that missing data shows before the long runs.
        for name, (job, facts) in {name: _plan(name, given) for name in names}.items():
            outcome = isolated(job, given.cap, given.threads)
            row = facts | {"threads": given.threads} | outcome.figures() | (outcome.value or {})
            command.record(store, name, row)


def _plan(name: str, given: argparse.Namespace) -> tuple[Callable[[Clock], Row], Row]:
    if name == "vgg":
        job = partial(vgg.lesions, data=command.data_folder(), threads=given.threads)
        size = {"samples": vgg.SAMPLES, "features": vgg.FEATURES, "classes": 2}
        return job, {"title": "`extract` on VGG16"} | size
    case = cases(given.quick)[name]
    job = partial(generated, case=case, threads=given.threads)
    return job, {"title": case.title, "twin": case.twin} | asdict(case.data)


if __name__ == "__main__":
    main()
