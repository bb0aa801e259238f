import numpy as np
import pytest
from torch import nn

import rulelens
from rulelens import RulelensError
from tests import worlds, zoo

METHODS = pytest.mark.parametrize("method", ["compact", "dimlp"])


def union(rules, parent, features):
    return np.any([rule.fires(features) for rule in rules if rule.parent == parent], axis=0)


@METHODS
def test_conditions_lie_only_where_the_parents_features_look(method):
    x = worlds.corners()
    # The quarter that nothing reads is a perfect copy of one that decides.
    x[:, :, :4, 4:] = x[:, :, :4, :4]
    found = rulelens.extract(worlds.corner_cnn(), x, method=method)
    traced = found.trace(x)
    np.testing.assert_array_equal(traced.features(x), x.reshape(len(x), -1))
    for rule in traced.rules:
        parent = found.rules[rule.parent]
        quarters = {2 * (c.feature // 32) + c.feature % 8 // 4 for c in rule.conditions}
        assert rule.label == parent.label
        assert quarters <= {c.feature for c in parent.conditions} <= {0, 3}
    assert traced.evaluate(worlds.corners(seed=1)).fidelity > 0.97


def test_dimlp_covers_exactly_the_images_that_each_parent_covers():
    x = zoo.images(150)
    found = rulelens.extract(zoo.cnn(), x, method="dimlp", stairs=4)
    traced, hidden = found.trace(x), found.features(x)
    for number, parent in enumerate(found.rules):
        np.testing.assert_array_equal(
            union(traced.rules, number, x.reshape(150, -1)), parent.fires(hidden)
        )
    assert {(match.precision, match.recall) for match in traced.matches} == {(1, 1)}


def test_what_block_means_cannot_part_is_reported_as_a_remainder():
    x = worlds.corners(200).round()
    traced = rulelens.extract(worlds.corner_cnn(), x, method="dimlp").trace(x, block=8)
    # One block cannot tell which corner is bright.
    alike = int((x.mean((1, 2, 3)) == 0.25).sum())
    assert traced.scores.samples * (1 - traced.scores.coverage) == pytest.approx(alike)
    assert sum(match.remainder for match in traced.matches) >= alike
    assert "remain uncovered" in str(traced) and "cannot express" in str(traced)


def test_matches_are_measured_on_test_images(explained):
    test = zoo.images(seed=1)
    traced = explained.trace().scored_on(test)
    hidden = explained.features(test)
    for number, match in enumerate(traced.matches):
        fired = union(traced.rules, number, test.reshape(300, -1))
        covered = explained.rules[number].fires(hidden)
        assert (match.covered, match.fired, match.both) == (
            covered.sum(),
            fired.sum(),
            (fired & covered).sum(),
        )
    assert traced.parent.scores == explained.evaluate(test)


def test_tracing_holds_back_the_samples_that_extraction_did(explained):
    traced = explained.trace(zoo.images()[::-1])
    assert traced.scores.basis == "held back"
    assert [m.covered for m in traced.matches] == [r.held_out.support for r in explained.rules]


@METHODS
def test_max_rules_bounds_the_union_on_any_number_of_threads(explained, method):
    one, two = (explained.trace(max_rules=5, method=method, n_jobs=jobs).rules for jobs in (1, 2))
    assert one == two
    assert 3 <= len(one) <= 5


@pytest.mark.parametrize("channels_last", [False, True])
def test_large_colour_images_get_conditions_on_block_means(channels_last, tmp_path):
    x, model = worlds.corners(250, side=56, channels=3), worlds.corner_cnn(56, 3)
    if channels_last:
        x, model = x.transpose(0, 2, 3, 1), nn.Sequential(zoo.Moving(), model)
    traced = rulelens.extract(model, x).trace(block=14)
    for rule in traced.rules:
        assert all(
            "mean red of rows" in traced.rules.feature(c.feature).name for c in rule.conditions
        )
    pictures = x if channels_last else x.transpose(0, 2, 3, 1)
    np.testing.assert_allclose(
        traced.features(x)[:, 5], pictures[:, :14, 14:28, 1].mean((1, 2)), 1e-5
    )
    assert traced.scores.fidelity == 1
    assert any(item.contribution for item in traced.explain(x[0]).evidence)

    traced.save(tmp_path / "rules.json")
    np.testing.assert_array_equal(rulelens.load(tmp_path).predict(x), zoo.classes_of(model, x))


def test_a_large_image_cut_at_its_input_is_searched_by_blocks():
    x = worlds.corners(220, side=56, channels=3)
    found = rulelens.extract(worlds.corner_cnn(56, 3), x, cut="input")
    assert found.rules.n_features == 14 * 14 * 4
    assert all(found.rules.feature(at).name.startswith("mean red") for at in found.rules.tested)


def test_a_hidden_layer_of_an_mlp_traces_to_its_columns():
    found = rulelens.extract(zoo.mlp(), zoo.rows(), cut="2", max_rules=4)
    traced = found.trace()
    assert (traced.cut, traced.rules.n_features) == ("input", 5)
    assert traced.trace() is traced


def test_after_loading_tracing_asks_for_samples(explained, tmp_path):
    explained.save(tmp_path / "rules.json")
    with pytest.raises(RulelensError, match="Tracing needs samples"):
        rulelens.load(tmp_path, zoo.cnn()).trace()


def test_tracing_on_samples_that_lack_a_class(explained):
    x = zoo.images(600, seed=3)
    x = x[zoo.classes_of(zoo.cnn(), x) != 2]
    assert any(
        rule.label == 2 and rule.fires(explained.features(x)).any() for rule in explained.rules
    )
    assert {rule.label for rule in explained.trace(x).rules} == {0, 1}
