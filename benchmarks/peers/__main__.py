"""Put rulelens beside its peers. Runs are merged into the recorded results."""

import sys
from importlib.util import find_spec

from benchmarks import command
from benchmarks.networks import PROBLEMS
from benchmarks.peers.running import run_problem
from benchmarks.peers.tables import describe
from benchmarks.peers.tools import CAP, ENTRIES, MODULES, QUICK


def main(arguments: list[str] | None = None) -> None:
    parser = command.parser_for("peers", __doc__)
    command.add_network_options(parser)
    add = parser.add_argument
    add("--tools", nargs="+", choices=list(MODULES), default=list(MODULES))
    add("--problems", nargs="+", choices=PROBLEMS, default=PROBLEMS)
    add("--cap", type=command.positive, default=CAP, metavar="SECONDS", help=f"{CAP} by default")
    add("--everywhere", action="store_true", help="also run slow peers on the large problems")
    given = parser.parse_args(arguments)

    with command.recording("peers", given, describe) as store:
        if given.page:
            return
        tools = _installed(given.tools, required=not given.quick)
        entries = [entry for entry in (QUICK if given.quick else ENTRIES) if entry.tool in tools]
        networks = command.chosen_networks(given)
        for name in ["toy"] if given.quick else given.problems:
            own = [entry for entry in entries if given.everywhere or name not in entry.not_on]
            run_problem(name, networks, own, given.cap, store)


def _installed(tools: list[str], required: bool) -> list[str]:
    missing = [tool for tool in tools if not find_spec(MODULES[tool])]
    if missing and required:
        raise SystemExit(
            f"{MODULES[missing[0]]} is not installed. Run `make benchmark`, or leave "
            f"{' and '.join(missing)} out of --tools."
        )
    if missing:
        print(f"Not installed, so skipped: {', '.join(missing)}", file=sys.stderr)
    return [tool for tool in tools if tool not in missing]


if __name__ == "__main__":
    main()
