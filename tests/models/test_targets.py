"""One label of a multi-label model, and the bands of a regression."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.multioutput import MultiOutputClassifier
from torch import nn

import rulelens
from rulelens.cli.app import main
from rulelens.errors import ModelError, OptionError
from rulelens.models.memory import one_pass

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(RNG.uniform(0, 10, (400, 3)).round(2), columns=["rain", "wind", "sun"])
TAGS = pd.DataFrame({"flood": ROWS.rain > 7, "storm": ROWS.wind > 4, "burn": ROWS.sun > 8}) * 1
X = ROWS.to_numpy(np.float32)


class Tagger(nn.Module):
    """Each label follows one column, and has a probability of a half at 7, 4 and 8."""

    def __init__(self, squash=torch.sigmoid):
        super().__init__()
        self.edges, self.squash, self.seen = nn.Parameter(torch.tensor([7.0, 4, 8])), squash, 0

    def forward(self, x):
        self.seen += len(x)
        return self.squash(x - self.edges)


def rent(rows):
    return 500 + 100 * rows["sun"]


def columns(found):
    return {found.rules.feature(at).name for at in found.rules.tested}


@pytest.mark.parametrize("squash", [torch.sigmoid, torch.positive])
def test_one_label_is_explained_at_the_users_threshold(squash, tmp_path):
    model = Tagger(squash)
    found = rulelens.extract(model, ROWS, labels=TAGS, output="storm", threshold=0.9)
    present = (torch.sigmoid(torch.tensor(X[:, 1]) - 4) >= 0.9).numpy()
    assert columns(found) == {"wind"} and found.class_names == ("not storm", "storm")
    assert (found.predict(ROWS) == present).mean() > 0.99
    found.save(tmp_path / "rules.json")
    scores = rulelens.load(tmp_path, model).evaluate(ROWS, TAGS)
    assert scores.network_accuracy == pytest.approx((present == TAGS.storm).mean())


@pytest.mark.parametrize(
    "model",
    [MultiOutputClassifier(LogisticRegression()), RandomForestClassifier(4, random_state=0)],
)
def test_an_estimators_label_is_the_one_that_it_predicts(model):
    model.fit(ROWS, TAGS)
    with pytest.raises(ModelError, match=r"multi-label.*output=0"):
        rulelens.extract(model, ROWS)
    found = rulelens.extract(model, ROWS, output=2, size=2)
    assert "sun" in columns(found)
    np.testing.assert_array_equal(found.observe(ROWS).classes, model.predict(ROWS)[:, 2])


def test_an_unknown_label_is_refused_with_the_known_ones():
    with pytest.raises(OptionError, match=r"no output 'hail'.*'flood', 'storm', 'burn'"):
        rulelens.extract(Tagger(), ROWS, class_names=list(TAGS), output="hail")


def test_further_labels_cost_no_second_pass():
    from rulelens.extraction.opening import open_model
    from rulelens.features.activations import Activations
    from rulelens.modalities.setup import Setup

    model, seen = Tagger(), []
    with one_pass():
        for label in range(3):
            opened = open_model(model, ROWS, Setup(output=label))
            classes = Activations.of(opened.extractor, opened.samples).classes
            np.testing.assert_array_equal(classes, TAGS.iloc[:, label])
            seen.append(model.seen)
    assert len(ROWS) < seen[0] == seen[2]


def test_bands_are_named_and_their_error_is_in_the_outputs_units(tmp_path):
    names = ["cheap", "usual", "dear"]
    found = rulelens.extract(rent, ROWS, bands=[800, 1200], class_names=names)
    values = rent(ROWS).to_numpy()
    bands = np.digitize(values, [800, 1200])
    assert columns(found) == {"sun"}
    np.testing.assert_array_equal(found.observe(ROWS).classes, bands)
    medians = [np.median(values[bands == at]) for at in range(3)]
    np.testing.assert_allclose(found.bands.typical, medians, atol=1)

    found.save(tmp_path / "rules.json")
    again = rulelens.load(tmp_path, rent)
    scores, guesses = (
        again.evaluate(ROWS, values),
        np.take(again.bands.typical, again.predict(ROWS)),
    )
    assert scores.error == pytest.approx(abs(values - guesses).mean())
    assert scores.baseline_error == pytest.approx(abs(values - np.median(values)).mean())
    assert scores.network_accuracy == 1
    assert "usual is 800 to 1200" in str(again) and "miss the model's output by" in str(again)


def test_contributions_to_a_middle_band_are_in_the_outputs_units():
    def visitors(days):
        return 500 + 100 * days.sun - 10 * days.rain

    found = rulelens.extract(visitors, ROWS, bands=[800, 1200], max_rules=3)
    # Only tested columns are evidence, and the search may leave the rain out.
    found = found.with_rules(["IF sun >= 4 AND rain < 5 THEN 800 to 1200", "ELSE below 800"])
    reason = found.explain(pd.Series({"rain": 1.0, "wind": 5.0, "sun": 7.0}))
    sun, rain = (item.contribution for item in reason.evidence[:2])
    assert sun == pytest.approx(100 * (7 - ROWS.sun.mean()), abs=15)
    assert rain == pytest.approx(-10 * (1 - ROWS.rain.mean()), abs=3)
    assert reason.added_to == "output"


def test_a_number_of_bands_gives_round_edges_with_even_shares():
    model = LinearRegression().fit(ROWS, rent(ROWS))
    with pytest.raises(ModelError, match=r"regression.*bands=3"):
        rulelens.extract(model, ROWS)
    found = rulelens.extract(model, ROWS, bands=4, size=6)
    counts = np.bincount(np.digitize(model.predict(ROWS), found.bands.edges))
    assert counts.min() > 80 and not np.any(np.array(found.bands.edges) % 10)


def test_a_classifiers_probability_is_cut_into_risks():
    model = LogisticRegression(C=0.01).fit(ROWS, TAGS.flood)
    found = rulelens.extract(model, ROWS, labels=TAGS.flood, bands=[0.1, 0.6], size=4)
    risks = np.digitize(model.predict_proba(ROWS)[:, 1], [0.1, 0.6])
    np.testing.assert_array_equal(found.observe(ROWS).classes, risks)
    assert found.scores.accuracy is None  # An outcome is no true value of a risk.


@pytest.mark.parametrize(
    ("bands", "message"),
    [(1, "bands"), ([3, 2], "rising edges"), ("ab", "rising edges"), ([1e6], "far from every")],
)
def test_impossible_bands_are_refused(bands, message):
    with pytest.raises(OptionError, match=message):
        rulelens.extract(rent, ROWS, bands=bands)


def test_the_command_line_explains_every_label(tmp_path, capsys, monkeypatch):
    model = nn.Sequential(nn.Linear(3, 3), nn.Sigmoid())
    model[0].weight.data, model[0].bias.data = torch.eye(3), -torch.tensor([7.0, 4, 80])
    torch.save(model, tmp_path / "model.pt")
    ROWS.join(TAGS).to_csv(tmp_path / "days.csv", index=False)
    out, files = tmp_path / "out", [str(tmp_path / name) for name in ("model.pt", "days.csv")]
    options = ["--label", "flood,storm,burn", "--output", "all", "--threshold", "0.5,0.9,0.5"]
    monkeypatch.setattr("sys.argv", ["rulelens", "extract", *files, *options, "-o", str(out)])
    with pytest.raises(SystemExit, match=r"^0$"):
        main()
    assert "storm 2 100%" in " ".join(capsys.readouterr().out.split())
    flood, storm, burn = json.loads((out / "labels.json").read_text())["labels"]
    assert "for all 400 samples" in burn["skipped"] and not (out / "burn").exists()
    assert columns(rulelens.load(out / flood["folder"])) == {"rain"}
    rules = rulelens.load(out / storm["folder"]).rules
    assert rules[0].conditions[0].threshold == pytest.approx(4 + np.log(9), abs=0.1)
