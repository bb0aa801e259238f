"""Choosing the method and the size on a validation set."""

from dataclasses import replace

import numpy as np

from rulelens.options import Method, Options
from rulelens.runtime.deadline import Deadline
from rulelens.search.binned import BinnedProblem
from rulelens.search.problem import stratified_mask

# A page has at most so many conditions for two classes, and so many for each of more.
MOST_FOR_TWO, MOST_FOR_A_CLASS = 40, 15
# The sizes that are tried, as shares of the most.
LADDER = (0.125, 0.25, 0.5, 1)
VALIDATION_SHARE = 0.2
# Twice the size must remove a twelfth of the errors, to which a floor is added. That is 0.3 points
# of fidelity at 99%, and 1 point at 90%.
SIZE_EXPONENT, ERROR_FLOOR = 0.12, 0.03
# Few samples cannot bear out many conditions, so each counts as this much of a wrong one.
SAMPLES_FOR_A_CONDITION = 0.25
# Within one size, chance in a small validation set outweighs overfitting. So the errors on the
# other rows then have this share of the say.
FITTED_SHARE = 0.5
# `compact` is tried at no further size once it makes so many times the errors of `points`, to which
# a floor is added. It gains no faster from a larger size.
FAR_BEHIND, NEARLY_NONE = 1.3, 0.005


def chosen(
    binned: BinnedProblem, options: Options, methods: tuple[Method, ...], deadline: Deadline
) -> Options:
    """The options with the best of the methods, and with the best size if they give none."""
    if options.size and len(methods) == 1:
        return replace(options, method=methods[0])
    rows, rng = binned.rows, np.random.default_rng([options.seed, 10])
    n_classes = int(np.count_nonzero(rows.counts))
    most = MOST_FOR_TWO if n_classes <= 2 else MOST_FOR_A_CLASS * n_classes
    limits = [options.size] if options.size else [round(share * most) for share in LADDER]
    # Synthetic rows go with the real one that they come from. Where those are few, they steady it.
    aside = stratified_mask(rows.classes[: rows.n_real], VALIDATION_SHARE, rng)[rows.source]
    validation = rows.counted & aside if (rows.counted & aside).any() else rows.counted
    fitting = replace(binned, rows=replace(rows, counted=rows.counted & ~aside))
    costs: dict[Options, float] = {}
    fewest: dict[int, float] = {}

    def tried(method: Method, some: list[int], until: Deadline) -> bool:
        """Whether the method keeps up with the one that was tried first."""
        own, keeps_up = replace(options, method=method), True
        for limit, found in zip(some, fitting.within(some, own, until, True), strict=True):
            errors = 1 - rows.fidelity(found, validation)
            if options.size:
                errors += FITTED_SHARE * (1 - rows.fidelity(found, fitting.rows.counted) - errors)
            fewest[limit] = min(errors, fewest.get(limit, 1))
            keeps_up &= errors + NEARLY_NONE <= FAR_BEHIND * (fewest[limit] + NEARLY_NONE)
            # Where the size is given, the reader has agreed to read that much.
            size = limit if options.size else max(binned.sizes.total(found.rules), limits[0])
            errors += SAMPLES_FOR_A_CONDITION * size / rows.n_real
            costs[replace(own, size=limit)] = (errors + ERROR_FLOOR) * size**SIZE_EXPONENT
        return keeps_up

    tried(methods[-1], limits, deadline.part(1 / len(methods)))
    if len(methods) > 1:
        # The smallest size says little, since it may not hold a rule for each class.
        kept_up = len(limits) == 1
        for at, limit in enumerate(limits[1:], 1):
            if not tried(methods[0], [limit], deadline.part(limit / sum(limits[at:], limits[0]))):
                break
            kept_up = True
        if kept_up:
            tried(methods[0], limits[:1], deadline)
    # A tie goes to the method that is listed first.
    return min(costs, key=lambda own: (costs[own], methods.index(own.method)))
