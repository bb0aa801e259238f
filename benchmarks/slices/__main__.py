"""Compare the audit's weak spots with sliceline. Runs are merged into the recorded results."""

from functools import partial
from importlib.util import find_spec

from benchmarks import command, public_tables
from benchmarks.isolation import isolated
from benchmarks.slices.running import MADE_UP, NAMES, compare
from benchmarks.slices.tables import describe
from benchmarks.slices.tools import TOOLS

MOST_ROWS, QUICK_ROWS = 5000, 1500


def main(arguments: list[str] | None = None) -> None:
    parser = command.parser_for("slices", __doc__)
    add = parser.add_argument
    add("--tables", nargs="+", choices=NAMES, default=[MADE_UP, *public_tables.HELD_OUT])
    add("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    add("--seeds", type=int, default=8, help="for each kind of slice; 8 by default")
    given = parser.parse_args(arguments)

    chosen = [name for name in given.tools if find_spec(name)]
    if chosen != given.tools and not (given.quick or given.page):
        raise SystemExit("sliceline is missing. Install benchmarks/slices/requirements.txt.")
    job = partial(compare, names=given.tables, chosen=chosen, seeds=given.seeds, most=MOST_ROWS)
    if given.quick:
        job = partial(job, names=[MADE_UP], seeds=1, most=QUICK_ROWS)
    with command.recording("slices", given, describe) as store:
        if given.page:
            return
        outcome = isolated(job)
        if outcome.status == "failed":
            raise SystemExit(f"The run failed: {outcome.error}")
        for row in outcome.value:
            command.record(store, "{table}: {tool}".format(**row), row)


if __name__ == "__main__":
    main()
