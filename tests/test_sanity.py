"""What looks broken is refused on every way in, and what is merely unusual is not."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

import rulelens
from rulelens import PreprocessingWarning, RulelensError
from rulelens.data.labels import better_order
from tests import worlds, zoo

TEST = zoo.images(seed=1)
WAYS_IN = ["predict", "decide", "features", "evaluate", "scored_on", "observe", "with_data"]


@pytest.mark.parametrize("way", [*WAYS_IN, "audit", "trace"])
def test_another_scale_is_refused_on_every_way_in(explained, way):
    with pytest.raises(RulelensError, match=r"preprocessing.*anyway=True"):
        getattr(explained, way)(TEST * 255)


@pytest.mark.parametrize("other", [TEST / 255, (TEST - 0.4) / 0.1, 2 * TEST - 1, 0 * TEST])
def test_other_scales_are_refused_unless_anyway(explained, other):
    with pytest.raises(RulelensError, match="preprocessing"):
        explained.predict(other)
    with pytest.warns(PreprocessingWarning, match="preprocessing"):
        assert len(explained.predict(other, anyway=True)) == len(other)


def test_one_odd_sample_passes_but_not_one_in_bytes(explained):
    assert explained.explain(TEST[0] / 3).label == zoo.classes_of(zoo.cnn(), TEST[:1] / 3)[0]
    assert len(explained.predict(0 * TEST[:2])) == 2
    with pytest.raises(RulelensError, match="preprocessing"):
        explained.explain(TEST[0] * 255)


def test_a_network_at_chance_is_refused_at_first_and_later(explained):
    labels = np.random.default_rng(0).integers(3, size=400)
    with pytest.raises(RulelensError, match="chance"):
        rulelens.extract(zoo.mlp(), zoo.rows(), labels=labels, max_rules=3)
    with pytest.warns(PreprocessingWarning, match="chance") as caught:
        rulelens.extract(zoo.mlp(), zoo.rows(), labels=labels, max_rules=3, anyway=True)
    assert caught[0].filename == __file__
    for x in (TEST, explained.observe(TEST)):
        with pytest.raises(RulelensError, match="chance"):
            explained.evaluate(x, labels[:300])


def test_blank_images_get_no_score():
    found = rulelens.extract(worlds.corner_cnn(), worlds.corners())
    greys = np.linspace(0.3, 0.5, 50, dtype="float32")[:, None, None, None] + np.zeros((1, 8, 8))
    for blank in (greys, worlds.corners(1).repeat(50, 0)):
        with pytest.raises(RulelensError, match="are blank"):
            found.evaluate(blank)


def test_one_class_passes_where_its_labels_say_so(explained):
    bees = TEST[zoo.classes_of(zoo.cnn(), TEST) == 1]
    assert explained.evaluate(bees, ["bee"] * len(bees)).network_accuracy == 1


def bands(count):
    """A model whose class is the band that its input lies in, with samples and their bands."""
    x = np.random.default_rng(0).uniform(0, count, (600, 1)).astype("float32")
    steps = np.arange(count)
    return zoo.linear(steps[:, None].tolist(), (-steps.cumsum()).tolist()), x, x[:, 0].astype(int)


@pytest.mark.parametrize(
    "names", [("low", "normal", "high"), tuple(map(str, range(12))), ("yes", "no"), (1, -1)]
)
def test_labels_take_the_order_that_fits(names, tmp_path):
    model, x, classes = bands(len(names))
    labels = np.array(names)[classes]
    found = rulelens.extract(model, x, labels=labels)
    assert found.class_names == tuple(map(str, names))
    assert found.scores.network_accuracy == 1
    found.save(tmp_path / "rules.json")
    assert rulelens.load(tmp_path, model).evaluate(x, labels).network_accuracy == 1


def test_given_names_in_the_wrong_order_are_refused():
    model, x, classes = bands(3)
    labels = np.array(["low", "normal", "high"])[classes]
    with pytest.raises(
        RulelensError, match="100% if its outputs stand for 'low', 'normal', 'high'"
    ):
        rulelens.extract(model, x, labels=labels, class_names=["low", "high", "normal"])


@pytest.mark.parametrize("n_classes", [2, 5, 100])
def test_luck_and_a_common_class_propose_no_order(n_classes):
    rng = np.random.default_rng(0)
    for _ in range(20):
        answers, labels = rng.integers(n_classes, size=(2, 300))
        assert better_order(answers, labels, n_classes) is None
        assert better_order(0 * answers, np.minimum(labels, 1), n_classes) is None


def test_copies_of_training_rows_are_not_held_back():
    rng = np.random.default_rng(0)
    x = rng.random((3000, 8))
    model = RandomForestClassifier(3, random_state=0).fit(x[:500], rng.integers(2, size=500))
    found = rulelens.extract(model, np.tile(x[500:1500], (5, 1)))
    assert (found.scores.basis, found.record.training.samples) == (
        "held back",
        5 * (1000 - found.scores.samples),
    )
    assert found.scores.fidelity == pytest.approx(found.evaluate(x[1500:]).fidelity, abs=0.1)


def test_a_few_kinds_of_row_are_all_searched():
    x = np.random.default_rng(0).integers(2, size=(1000, 3)).astype(float)
    scores = rulelens.extract(lambda rows: rows.sum(1) > 1, x).scores
    assert (scores.basis, scores.fidelity) == ("training", 1)


@pytest.mark.parametrize("share", [0.25, 0.7])
def test_blank_samples_pass_where_they_were_as_common_before(share):
    def images(seed):
        x = worlds.corners(400, seed=seed)
        return x * (np.random.default_rng(seed).random((400, 1, 1, 1)) > share)

    found = rulelens.extract(worlds.corner_cnn(), images(0))
    assert found.evaluate(images(1)).fidelity > 0.95
