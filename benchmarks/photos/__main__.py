"""Compare a page of concepts with CRAFT, on a ResNet-18 for photographs of skin lesions."""

from functools import partial

from benchmarks import command
from benchmarks.isolation import isolated
from benchmarks.photos import subject
from benchmarks.photos.comparing import compared
from benchmarks.photos.tables import describe

QUICK_SIZES, QUICK_CROPPED = [2, 4], 8


def main(arguments: list[str] | None = None) -> None:
    parser = command.parser_for("photos", __doc__)
    add = parser.add_argument
    add("--training", type=int, default=500, metavar="IMAGES", help="500 by default, of 2,637")
    add("--test", type=int, default=660, metavar="IMAGES", help="all 660 by default")
    add("--cropped", type=int, default=80, metavar="IMAGES", help="for CRAFT; 80 by default")
    add("--sizes", type=int, nargs="+", default=[5, 10, 20], help="5, 10 and 20 by default")
    given = parser.parse_args(arguments)

    with command.recording("photos", given, describe) as store:
        if given.page:
            return
        if given.quick:
            job = partial(compared, load=subject.toy, sizes=QUICK_SIZES, cropped=QUICK_CROPPED)
        else:
            load = partial(subject.lesions, command.data_folder(), given.training, given.test)
            job = partial(compared, load=load, sizes=given.sizes, cropped=given.cropped)
        outcome = isolated(job)
        if outcome.status == "failed":
            raise SystemExit(f"The comparison failed: {outcome.error}")
        store.keep({})  # Rows on other images would not compare.
        for row in outcome.value:
            command.record(store, "{tool}, {reader}: {limit}".format(**row), row)


if __name__ == "__main__":
    main()
