"""What a user sees of each kind of data, word for word.

After a change that is meant to show, run with RULELENS_REGOLD=1 and read the difference.
"""

import os
import re
from pathlib import Path

import pytest
from bs4 import BeautifulSoup

import rulelens
from tests import worlds, zoo
from tests.fixtures import cases

NAMES = ["no", "yes"]
# The model, its samples for a seed, and the options. All have weights that were set by hand.
KINDS = {
    "image": (worlds.corner_cnn(), lambda seed: worlds.corners(400, seed=seed), {}),
    "text": (
        worlds.praise_cnn(),
        lambda seed: worlds.as_strings(worlds.reviews(400, seed)),
        {"vocabulary": worlds.WORDS},
    ),
    "table": (cases.routes, lambda seed: cases.orders(600, seed), {"class_names": None}),
    "array": (cases.weigher(), lambda seed: zoo.rows(400, seed=seed), {}),
}
PAGES = {
    "points": (cases.routes, lambda seed: cases.orders(600, seed), {"size": 6}),
    "descriptors": (*KINDS["image"][:2], {"size": 1, "class_names": NAMES}),
}


def views(kind, folder):
    model, samples, options = KINDS[kind]
    x, new = samples(0), samples(1)
    found = rulelens.extract(model, x, max_rules=4, **{"class_names": NAMES, **options})
    traced = found.trace(x, max_rules=4)
    audit = found.audit(new)
    traced.report(folder / "report.html", new, audit=audit)
    yield from (found, traced, found.explain(new[:1]), traced.explain(new[:1]), audit)
    yield from report_views(folder / "report.html")


def page_views(kind, folder):
    model, samples, options = PAGES[kind]
    x, new = samples(0), samples(1)
    found = rulelens.describe(model, x, method="points", **options)
    found.report(folder / "report.html", new)
    yield from (found, found.explain(new[:1]))
    yield from report_views(folder / "report.html")


def report_views(path):
    page = BeautifulSoup(path.read_text("utf-8"), "html.parser")
    words = re.sub(r"(Versions|fingerprint)\n.*", r"\1", page.body.get_text("\n", strip=True))
    yield f"{len(page.select('img'))} pictures, {len(page.select('svg'))} charts"
    yield re.sub(r"(?<![.:])\n", " ", words)


@pytest.mark.parametrize("kind", [*KINDS, *PAGES])
def test_rules_reasons_audit_and_report_read_as_before(kind, tmp_path):
    golden = Path(__file__).parent / "golden" / f"{kind}.txt"
    shown = views if kind in KINDS else page_views
    seen = "".join(f"{view}\n\n" for view in shown(kind, tmp_path))
    if os.environ.get("RULELENS_REGOLD"):
        golden.write_text(seen, "utf-8")
    assert seen == golden.read_text("utf-8")
