import numpy as np
import pytest

import rulelens
from rulelens import Case, RulelensError
from tests import zoo

TRAIN, TEST = zoo.images(), zoo.images(seed=1)


def test_evaluate_compares_the_rules_with_the_network(explained):
    network = zoo.classes_of(zoo.cnn(), TEST)
    features = zoo.scores_of(zoo.cnn()[:6], TEST)
    scores = explained.evaluate(TEST, np.zeros(300))
    assert scores.fidelity == (explained.rules.predict(features) == network).mean() > 0.6
    assert scores.network_accuracy == (network == 0).mean()


@pytest.mark.parametrize(
    ("x", "basis"),
    [
        (TEST, "test"),
        (TRAIN, "training"),
        (TRAIN[::-7].astype(np.float64), "training"),
        (np.concatenate([TRAIN[:100], TEST]), "mixed"),
        (TEST[[0] * 200 + list(range(100))], "test"),
    ],
)
def test_training_samples_never_pass_for_held_out_ones(explained, x, basis):
    assert explained.evaluate(x).basis == basis


def test_test_data_replaces_the_held_back_figures(explained):
    scored = explained.scored_on(TEST)
    assert scored.scores == explained.evaluate(TEST)
    supports = scored.rules.fires(scored.features(TEST)).sum(0)
    assert [rule.stats.support for rule in scored.rules] == supports.tolist()
    np.testing.assert_array_equal(scored.predict(TEST), explained.predict(TEST))
    with pytest.raises(RulelensError, match="those that the rules were made from"):
        explained.scored_on(TRAIN)


def test_with_a_linear_head_a_contribution_is_feature_times_weight():
    model = zoo.cnn()
    found = rulelens.extract(model, TRAIN, cut="8", max_rules=6)
    for sample in TEST[:10]:
        reason = found.explain(sample)
        hidden = zoo.scores_of(model[:8], sample[None])[0]
        wanted = hidden * model[8].weight[reason.label].detach().numpy()
        assert reason.label == zoo.classes_of(model, sample[None])[0]
        assert {item.feature for item in reason.evidence} == set(reason.rules.tested)
        for item in reason.evidence:
            assert item.contribution == pytest.approx(wanted[item.feature], abs=1e-4)


def test_a_local_rule_is_made_just_where_no_rule_gives_the_networks_class(explained):
    features, network = explained.features(TEST), zoo.classes_of(zoo.cnn(), TEST)
    fired, cases = explained.rules.decide(features).fired, set()
    for row in range(60):
        reason = explained.explain(TEST[row])
        assert (reason.local is None) == fired[row, network[row]]
        assert all(rule.fires(features[[row]])[0] for rule in reason.rules)
        assert ("Local rule" in str(reason)) == (reason.local is not None)
        if reason.local:
            assert reason.local.label == network[row]
            cases.add(reason.case)
    assert {Case.NONE, Case.AGREE} <= cases


def test_after_loading_a_local_rule_asks_for_data(explained, tmp_path):
    explained.save(tmp_path / "rules.json")
    loaded = rulelens.load(tmp_path / "rules.json", zoo.cnn())
    sample = TEST[explained.decide(TEST).cases == Case.NONE][0]
    with pytest.raises(RulelensError, match="needs samples"):
        loaded.explain(sample)
    with pytest.raises(RulelensError, match="other classes too"):
        loaded.explain(sample, data=sample[None])
    assert loaded.explain(sample, data=TRAIN).local == explained.explain(sample).local


def test_names_cannot_act_on_the_terminal():
    names = ["[bold]a[/bold]", "\x1b[2Jb", "c"]
    text = str(rulelens.extract(zoo.mlp(), zoo.rows(), class_names=names, max_rules=3))
    assert "[bold]a[/bold]" in text and "\\x1b[2Jb" in text and "\x1b" not in text


def test_observed_samples_serve_only_the_explanation_that_observed_them(explained):
    observed = explained.observe(TEST)
    np.testing.assert_array_equal(explained.predict(observed), explained.predict(TEST))
    assert explained.evaluate(observed, np.zeros(300)) == explained.evaluate(TEST, np.zeros(300))
    other = rulelens.extract(zoo.balanced(zoo.GlobalMax, TRAIN), TRAIN, max_rules=3)
    with pytest.raises(RulelensError, match="Another explanation"):
        other.evaluate(observed)
