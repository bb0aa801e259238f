import io

import numpy as np
import pytest

import rulelens
from tests import worlds

X = worlds.corners()


@pytest.fixture(scope="module")
def traced():
    return rulelens.extract(worlds.corner_cnn(), X, class_names=[r"$\bad{$", "_b"]).trace()


def test_a_centroid_is_the_mean_with_a_shape_for_each_kind_of_bound(traced):
    index, rule = next((at, rule) for at, rule in enumerate(traced.rules) if rule.label == 1)
    (axes,) = traced.figures.rule(index).axes
    covered = X[rule.fires(X.reshape(len(X), -1))]
    np.testing.assert_allclose(axes.images[0].get_array(), 255 * covered.mean(0)[0], atol=0.6)
    marks = {tuple(dots.get_offsets()[0]): dots for dots in axes.collections}
    assert set(marks) == {(c.feature % 8, c.feature // 8) for c in rule.conditions}
    for condition in rule.conditions:
        dots = marks[condition.feature % 8, condition.feature // 8]
        red, green = dots.get_facecolor()[0, :2]
        points_up = dots.get_paths()[0].vertices[0, 1] > 0
        assert (green > red) == points_up == (condition.op == ">=")


def test_every_figure_draws_with_names_that_look_like_formulas(traced):
    figures = traced.figures
    for figure, panels in [
        (figures.traced(0), sum(rule.parent == 0 for rule in traced.rules)),
        (figures.samples(0, 5), 5),
        (figures.compare(X[0], 0, traced.rules[1]), 2),
        (figures.histogram(0), 1),
        (traced.parent.figures.feature(0, 3), 6),
        (traced.explain(X[0]).figure(), 1),
    ]:
        figure.savefig(io.BytesIO())
        assert len(figure.axes) == panels


def test_a_histogram_shows_each_class_and_the_threshold(traced):
    (axes,) = traced.figures.histogram(0).axes
    assert axes.lines[0].get_xdata()[0] == traced.rules[0].conditions[0].threshold
    assert {text.get_text().strip() for text in axes.get_legend().get_texts()} == {
        r"$\bad{$",
        "_b",
        "threshold",
    }


def test_an_index_out_of_range_is_named(traced):
    with pytest.raises(rulelens.RulelensError, match="no rule 99"):
        traced.figures.rule(99)
