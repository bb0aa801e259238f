"""The ways in: rules by a given method, a page of rules, and a rule for one sample."""

from dataclasses import replace

import numpy as np

from rulelens.options import Method, Options
from rulelens.rules.model import Points, Vote
from rulelens.rules.rule import Rule
from rulelens.runtime.deadline import NEVER, Deadline, optional, step
from rulelens.runtime.workers import Workers
from rulelens.search.binned import BinnedProblem
from rulelens.search.bins import BinnedRuleSet
from rulelens.search.choosing import chosen
from rulelens.search.compact.method import compact_rules
from rulelens.search.compact.shaping import WRONG_WHILE_GROWING
from rulelens.search.dimlp.method import dimlp_rules
from rulelens.search.mixed import Widening, is_mixed
from rulelens.search.problem import Found, Problem
from rulelens.search.single import single_rule
from rulelens.search.streamed import Streamed
from rulelens.search.traded import with_traded_rows

# Of a time budget, the share for synthesising rows. Of the rest, that for choosing a method and a
# size; and of what is then left, what the search leaves for placing thresholds and for scoring.
SYNTHESIS_SHARE, CHOOSING_SHARE, SEARCH_SHARE = 0.3, 0.35, 0.9
# A stray sample may sit among another class, and take many conditions to be told from it.
LOCAL_CONDITIONS = 12


def find_rules(
    problem: Problem, options: Options, workers: Workers, deadline: Deadline = NEVER,
    streamed: Streamed | None = None,
) -> Found:  # fmt: skip
    """Rules by the method of the options. Of `streamed` samples, the problem has a part."""
    return _found(problem, options, workers, deadline, streamed, (options.method,), page=False)


def choose_rules(
    problem: Problem, options: Options, workers: Workers, deadline: Deadline = NEVER,
    streamed: Streamed | None = None, *, method: Method | None = None,
) -> Found:  # fmt: skip
    """A page, and its alternatives. The method and the size are chosen unless they are given."""
    methods: tuple[Method, ...] = (method,) if method else ("compact", "points")
    options = replace(options, method=methods[0])
    return _found(problem, options, workers, deadline, streamed, methods, page=True)


def local_rule(problem: Problem) -> Rule:
    """A wide, pure rule that fires on the problem's last row and gives its class."""
    label = int(problem.classes[-1])
    return single_rule(problem, label, LOCAL_CONDITIONS, WRONG_WHILE_GROWING, through_last=True)


def _found(
    problem: Problem, options: Options, workers: Workers, deadline: Deadline,
    streamed: Streamed | None, methods: tuple[Method, ...], page: bool,
) -> Found:  # fmt: skip
    classes = streamed.classes if streamed else problem.classes
    commonest = int(np.bincount(classes).argmax())
    if np.ptp(classes) == 0 or not len(problem.usable):
        start = tuple(int(label == commonest) for label in range(problem.n_classes))
        model = Points(start) if options.method == "points" else Vote()
        return _with_a_default(Found([], model, options), commonest)
    if problem.sources is not None:
        return _with_a_default(
            _sparse(problem, options, workers, deadline, methods, page), commonest
        )
    with step("confirming", SYNTHESIS_SHARE, deadline), optional():
        problem = problem if streamed else with_traded_rows(problem, options.seed)
    if options.method == "dimlp":
        return _with_a_default(Found(_exact(problem, options, workers), Vote(), options), commonest)

    sized = page or options.method == "points" or bool(options.size)
    until = deadline.part(SYNTHESIS_SHARE)
    binned = BinnedProblem.of(problem, options, workers, until, streamed, sized)
    if sized:
        options = chosen(binned, options, methods, deadline.part(CHOOSING_SHARE))
    until = deadline.part(SEARCH_SHARE)
    if size := options.size:
        limits = list(filter(None, [size, size // 2, 2 * size])) if page else [size]
        sets = binned.within(limits, options, until)
        each = [replace(options, size=limit) for limit in limits]
    else:
        sets = [BinnedRuleSet(compact_rules(binned.rows, options, workers, until), Vote())]
        each = [options]
    found, *others = (_with_a_default(own, commonest) for own in map(binned.placed, sets, each))
    if page and size and size > 1:
        whole, half = (binned.rows.fidelity(own, binned.rows.counted) for own in sets[:2])
        if others[0].size < found.size and (half >= whole or _truer(others[0], found, problem)):
            found = replace(others[0], options=found.options)
    # Where the page leaves room unused, another limit may give nothing new.
    others = [
        other
        for other in others
        if (other.size - found.size) * ((other.options.size or 0) - (size or 0)) > 0
    ]
    return replace(binned.tidied(found), alternatives=tuple(others))


def _truer(own: Found, other: Found, problem: Problem) -> bool:
    """On the real samples. A line may fit only the mixed ones that stood in for those."""
    if problem.unmixed is None:
        return False
    features, classes = problem.unmixed
    first, second = (one.model.predict(one.rules, features) == classes for one in (own, other))
    return bool(first.sum() > second.sum())


def _sparse(
    problem: Problem, options: Options, workers: Workers, deadline: Deadline,
    methods: tuple[Method, ...], page: bool,
) -> Found:  # fmt: skip
    """Points take any number of words. Rules take the strongest, and may win where few matter."""
    from rulelens.search.sparse import method as sparse  # scipy is slow to import.

    measured = sparse.Measured.of(problem, options.seed)
    found = [sparse.listed_points(measured, options, page, deadline)] if "points" in methods else []
    if methods[0] != "points" and (not found or measured.suits_rules(found[0], options)):
        dense, columns = sparse.strongest(problem, measured, options)
        rules = _found(dense, options, workers, deadline, None, methods[:1], page)
        found.append(sparse.renumbered(rules, columns))
    return found[0] if len(found) == 1 else min(found, key=measured.cost)


def _exact(problem: Problem, options: Options, workers: Workers) -> list[Rule]:
    if not is_mixed(problem):
        return dimlp_rules(problem, options, workers)
    widening = Widening.of(problem)
    return list(map(widening.narrowed, dimlp_rules(widening.widened(), options, workers)))


def _with_a_default(found: Found, commonest: int) -> Found:
    """Where nothing testable marks a class, its rule has no conditions. Only one can be right."""
    if isinstance(found.model, Points):
        always = Rule(int(np.argmax(found.model.start)), (), points=1)
        return replace(found, rules=found.rules or [always])
    if found.rules and not isinstance(found.model, Vote):
        return found
    kept = [rule for rule in found.rules if rule.conditions or rule.label == commonest]
    return replace(found, rules=kept or [Rule(commonest, ())], model=Vote())
