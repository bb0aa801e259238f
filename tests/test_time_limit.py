"""`max_seconds` for every kind of data. The clock ticks once for each sample that a model runs."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import rulelens
from rulelens.models.network import Network
from rulelens.runtime import deadline
from tests import test_broken_data as broken
from tests import test_several_inputs as several
from tests import test_signals as signals
from tests import test_text_concepts as critic
from tests import worlds, zoo
from tests.features import test_image_concepts as photos
from tests.words import reviews

UNITS = {"features": "units", "method": "compact"}
TEXTS = worlds.as_strings(worlds.reviews(300))
# The model, 300 samples, the options, and a step that has no time.
KINDS = {
    "table": (worlds.verdicts, worlds.loans(300), {}, "confirming"),
    "descriptors": (worlds.corner_cnn(), worlds.corners(300), {}, "confirming"),
    "patterns": (worlds.corner_cnn(), worlds.corners(300), UNITS, "wording"),
    "pixels": (worlds.corner_cnn(), worlds.corners(300), {"cut": "input"}, "confirming"),
    "concepts": (photos.cnn(), photos.scenes(300)[0], {"features": "concepts"}, "confirming"),
    "words": (reviews.chances, reviews.reviews(300), {}, "confirming"),
    "phrases": (worlds.praise_cnn(), TEXTS, {"vocabulary": worlds.WORDS, **UNITS}, "wording"),
    "word kinds": (critic.Critic(), critic.TRAIN[:300], {"vocabulary": critic.WORDS}, "features"),
    "signals": (signals.detector(), signals.X[:300], {}, "confirming"),
    "placed units": (signals.detector(), signals.X[:300], UNITS, "wording"),
    "several": (several.Fusion(), several.patients(300), {}, "confirming"),
}  # fmt: skip
# Finding out how the model is called, proving a cut, the last checks, and a few concepts' trials.
ALWAYS = 290


@pytest.fixture
def clock(monkeypatch):
    clock, scores = SimpleNamespace(now=0), Network._scores

    def counted(self, run, count):
        clock.now += count
        return scores(self, run, count)

    monkeypatch.setattr(Network, "_scores", counted)
    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


@pytest.mark.parametrize("kind", KINDS)
def test_with_no_time_the_model_runs_once_and_the_result_says_what_it_lacks(kind, clock, tmp_path):
    model, x, options, step = KINDS[kind]
    # The first batch of the first step uses up all the time.
    found = rulelens.describe(model, x, size=2, max_seconds=1, n_jobs=1, progress=False, **options)
    assert clock.now < 300 + ALWAYS
    assert step in found.cut_short
    assert "The time limit cut short" in " ".join(str(found).split())
    assert "was tried on the model" not in " ".join(str(found).split())

    parts = found.record.training, found.scores
    faithful = sum(own.fidelity * own.samples for own in parts)
    copies = 300 - sum(own.samples for own in parts)  # Held-back ones count once.
    assert faithful == pytest.approx(300 * found.evaluate(x).fidelity, abs=copies + 1e-6)
    found.save(tmp_path / "rules.json")
    assert rulelens.load(tmp_path / "rules.json").cut_short == found.cut_short


def test_words_that_were_tried_in_time_still_count(clock, tmp_path):
    texts = reviews.reviews(300)
    found = rulelens.describe(reviews.chances, texts, max_seconds=1500, method="points")
    assert 300 + 512 < clock.now < 300 + 1500
    assert found.cut_short == ("confirming",)
    assert found.summary().as_dict()["cut_short"] == ["confirming"]
    assert {found.rules.feature(at).phrase for at in found.rules.tested} >= {*reviews.WEIGHTS}
    found.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "may test something that only goes with" in page and "Each word was tried" not in page


def test_enough_time_cuts_nothing_short(clock):
    page = partial(rulelens.describe, zoo.mlp(), zoo.rows(300), size=2, method="compact")
    found = page(max_seconds=1e6)
    assert found.cut_short == () and "time limit" not in str(found)
    assert found.rules == page().rules


@pytest.mark.parametrize(("taken", "left"), [(20, 80), (50, 50), (1000, 50)])
def test_a_pass_counts_but_leaves_half_the_limit(clock, taken, left):
    with deadline.time_limit(100) as whole, deadline.step("features", 0.25) as part:
        with deadline.optional(), deadline.unavoidable():
            clock.now += taken
            deadline.check()
        assert (whole.left, part.left) == (left, left / 4)
        assert not whole.cut_short


def test_only_optional_work_ends_when_its_step_is_out_of_time(clock):
    done = []
    with deadline.time_limit(100) as whole:
        with deadline.step("wording", 0.1):
            clock.now += 10
            deadline.check()
            assert list(deadline.in_time(np.arange(5), fewest=2)) == [0, 1]
            with deadline.optional():
                deadline.check()
                done.append("wording")
        with deadline.step("search"), deadline.optional():
            deadline.check()
            done.append("search")
    assert done == ["search"] and whole.cut_short == ("wording",)


def test_with_no_time_an_ignored_id_still_makes_no_copies_distinct(clock, tmp_path):
    x = broken.with_a_rare_patient(7).assign(pay=np.r_[98765, 1000:1399, [98765] * 6])
    found = rulelens.extract(lambda t: (t.dx != "flu") & (t.pay > 1100), x, max_seconds=1)
    assert "confirming" in found.cut_short
    found.save(tmp_path / "rules.json")
    assert not re.search(r"kuru|\b98765\b", (tmp_path / "rules.json").read_text("utf-8"))


@pytest.mark.parametrize("seconds", [700, 900, 1200, 2000])
def test_a_probe_that_is_cut_short_drops_no_column(clock, seconds):
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 40))).add_prefix("c")
    both = (x.c0 > 0) & (x.c1 > 0)
    found = rulelens.extract(lambda t: (t.c0 > 0) & (t.c1 > 0), x, max_seconds=seconds)
    assert (found.predict(x) == both).mean() > 0.98


def test_a_column_that_was_never_tried_is_not_held_against_new_data(clock):
    x = pd.DataFrame({"id": np.arange(300), "pay": np.random.default_rng(0).normal(size=300)})
    found = rulelens.extract(lambda t: t.pay > 0, x, max_seconds=1)
    assert found.evaluate(x.assign(id=x.id + 100_000)).fidelity > 0.98


def test_with_no_time_rules_on_an_id_still_warn(clock):
    x = pd.DataFrame({"id": np.arange(300), "pay": np.random.default_rng(0).normal(size=300)})
    with pytest.warns(UserWarning, match="'id', which looks like an id"):
        rulelens.extract(lambda t: t.id > 150, x, max_seconds=1)


def test_a_job_on_another_thread_reports_that_it_was_late(clock):
    with deadline.time_limit(100) as limit, ThreadPoolExecutor(1) as pool:
        job = pool.submit(deadline.watched, lambda: deadline.Deadline.after(0).passed)
        assert limit.noting([job.result()]) == [True] and limit.cut_short == ("search",)
