"""Compare reasons with Anchors, and counterfactuals with DiCE. Runs are merged into the results."""

from functools import partial
from importlib.util import find_spec

from benchmarks import command
from benchmarks.isolation import isolated
from benchmarks.public_tables import HELD_OUT, SOURCES
from benchmarks.rows.running import TOOLS, TOY, compare
from benchmarks.rows.tables import describe


def main(arguments: list[str] | None = None) -> None:
    parser = command.parser_for("rows", __doc__)
    add = parser.add_argument
    add("--tables", nargs="+", choices=SOURCES, default=list(HELD_OUT))
    add("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    add("--rows", type=int, default=12, help="of each table; 12 by default")
    add("--patience", type=command.positive, default=1, help="multiplies the peers' time limits")
    given = parser.parse_args(arguments)

    missing = [n for n in given.tools if (own := TOOLS[n].module) and not find_spec(own)]
    if missing and not (given.quick or given.page):
        raise SystemExit(f"{missing[0]} is missing. Install benchmarks/rows/requirements.txt.")
    chosen = [name for name in given.tools if name not in missing]
    tables, count = ([TOY], 2) if given.quick else (given.tables, given.rows)
    with command.recording("rows", given, describe) as store:
        for table in [] if given.page else tables:
            job = partial(compare, name=table, chosen=chosen, count=count, patience=given.patience)
            outcome = isolated(job)
            for tool in chosen:
                row = {"table": table, "tool": tool} | outcome.figures()
                if outcome.value:
                    cases = outcome.value[tool]
                    row |= {"seconds": sum(own["seconds"] for own in cases), "cases": cases}
                command.record(store, f"{table}: {tool}", row)


if __name__ == "__main__":
    main()
