"""Time series: a planted cause is named, whatever the network and the order of the axes."""

import re

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import rulelens
from rulelens.errors import DataError, ModelError, OptionError
from rulelens.extraction.opening import open_model
from rulelens.modalities.setup import Setup

LEADS, RATE, STEPS = ["lead I", "lead II", "lead III"], 200, 80
TOLD = {"channel_names": LEADS, "sampling_rate": RATE}


def recordings(count=400, seed=0):
    """Class 1 has a spike on lead II between 0.2 and 0.3 s, and class 2 a 50 Hz hum on lead I."""
    rng = np.random.default_rng(seed)
    x, y = rng.normal(0, 0.2, (count, 3, STEPS)).astype(np.float32), np.arange(count) % 3
    x[np.flatnonzero(y == 1), 1, rng.integers(40, 60, (y == 1).sum())] += 4
    x[y == 2, 0] += np.sin(np.arange(STEPS) * np.pi / 2 + rng.uniform(0, 7, ((y == 2).sum(), 1)))
    return x, y


def detector():
    """A CNN whose two filters find the spike and the hum."""
    model = nn.Sequential(
        nn.Conv1d(3, 2, 8), nn.ReLU(), nn.AdaptiveMaxPool1d(1), nn.Flatten(), nn.Linear(2, 3)
    )
    filters = torch.zeros(2, 3, 8)
    filters[0, 1, 4], filters[1, 0] = 1, torch.tensor([1.0, 0, -1, 0] * 2)
    model[0].weight.data, model[0].bias.data = filters, torch.tensor([-1.0, -1])
    model[4].weight.data = torch.tensor([[0.0, 0], [3, 0], [0, 3]])
    model[4].bias.data = torch.tensor([0.0, -3, -3])
    return model.eval()


class Recurrent(nn.Module):
    """Its one state is the last channel's excess over 2, and it answers by the highest."""

    def __init__(self, channels, batch_first=False, turns=False):
        super().__init__()
        self.rnn = nn.RNN(channels, 1, nonlinearity="relu", batch_first=batch_first)
        self.head, self.turns = nn.Linear(1, 2), turns
        for weight in self.parameters():
            nn.init.zeros_(weight)
        self.rnn.weight_ih_l0.data[0, channels // 2], self.rnn.bias_ih_l0.data[0] = 1, -2
        self.head.weight.data[1, 0], self.head.bias.data[0] = 4, 2

    def forward(self, x):
        states = self.rnn(x.transpose(0, 1) if self.turns else x)[0]
        return self.head(states.amax(int(self.rnn.batch_first)))


def answers(model, x):
    with torch.no_grad():
        return model(torch.tensor(x)).argmax(1).numpy()


def words(found):
    return [test.words for rule in found.rules for test in rule.conditions]


X, Y = recordings()
X_TEST, Y_TEST = recordings(90, seed=1)


@pytest.fixture(scope="module")
def page():
    return rulelens.describe(detector(), X, size=4, method="compact", **TOLD)


@pytest.fixture(scope="module")
def units():
    return rulelens.extract(detector(), X, **TOLD)


def test_a_page_names_the_spike_and_the_hum(page):
    spike, hum = (
        rule.conditions[0].words for at in (1, 2) for rule in page.rules if rule.label == at
    )
    assert not any("Hz" in cue for cue in page.broken_cues)
    assert re.fullmatch(r"lead II peaks above [\d.]+ between 0.18 and 0.3 s", spike)
    assert hum == "lead I is strong at 45-55 Hz"
    assert (page.predict(X_TEST) == answers(detector(), X_TEST)).mean() > 0.97


def test_a_saved_page_runs_without_the_model_in_either_axis_order(page, tmp_path):
    page.save(tmp_path / "rules.json")
    alone = rulelens.load(tmp_path / "rules.json")
    assert words(alone) == words(page)
    for x in (X_TEST, X_TEST.transpose(0, 2, 1)):
        assert (alone.predict(x) == page.predict(X_TEST)).all()


def test_units_are_worded_by_channel_and_time(units, tmp_path):
    places = {text.partition(" is ")[0] for text in words(units)}
    assert places == {
        "pattern 0 (mostly in lead II between 0.2 and 0.3 s)",
        "pattern 1 (mostly in lead I)",
    }
    assert "mostly in lead II" in str(units.explain(X_TEST[1]))
    units.save(tmp_path / "rules.json")
    assert len(units.figures.feature(0, 2).axes) == 4
    again = rulelens.load(tmp_path / "rules.json", detector())
    assert again.rules.feature(0).part == units.rules.feature(0).part


def test_traced_rules_keep_to_the_leads_that_their_parents_read(units):
    traced = units.trace()
    assert not any("lead III" in text for text in words(traced))
    assert (traced.predict(X_TEST) == answers(detector(), X_TEST)).mean() > 0.95
    names = [own.name for own in units.trace(block=20).rules.features.values()]
    assert "lead II: mean, 0.2-0.3 s" in names


@pytest.mark.parametrize(
    ("model", "time_first"),
    [
        (Recurrent(3), True),
        (Recurrent(3), False),
        (Recurrent(3, batch_first=True), True),
        (Recurrent(3, batch_first=True), False),
        (Recurrent(3, turns=True), True),
        (detector(), True),
    ],
)
def test_either_axis_order_reaches_any_network(model, time_first, tmp_path):
    x, new = (own.transpose(0, 2, 1) if time_first else own for own in (X, X_TEST))
    found = rulelens.extract(model, x, sampling_rate=RATE)
    assert any("in channel 1 between 0.2 and 0.3 s" in text for text in words(found))
    found.save(tmp_path / "rules.json")
    assert (
        (rulelens.load(tmp_path / "rules.json", model).predict(new) == 1) == (Y_TEST == 1)
    ).all()


def test_a_short_window_of_many_channels_is_not_read_sideways():
    x = np.random.default_rng(0).normal(0, 0.2, (120, 6, 20)).astype(np.float32)
    x[::2, 4, 10] += 4
    found = rulelens.extract(Recurrent(20, turns=True), x)
    assert words(found)[0].startswith("pattern 0 (mostly in channel 10 at step 4)")


def test_a_single_channel_needs_no_axis_of_its_own():
    found = rulelens.extract(Recurrent(1), X[:, 1])
    assert words(found)[0].startswith("pattern 0 (mostly in steps 40-59)")


@pytest.mark.filterwarnings("ignore")
def test_an_onnx_model_with_steps_first(tmp_path):
    example, path = torch.zeros(STEPS, 2, 3), tmp_path / "model.onnx"
    torch.onnx.export(
        Recurrent(3), example, path, input_names=["x"], dynamic_axes={"x": {1: "n"}}, dynamo=False
    )
    found = rulelens.extract(path, X, **TOLD)
    assert "in lead II between 0.2 and 0.3 s" in words(found)[0]
    with pytest.raises(DataError, match="80 steps of 400 samples"):
        rulelens.extract(path, X.transpose(2, 0, 1))


@pytest.mark.parametrize(("count", "smooth"), [(400, False), (400, True), (30, True)])
def test_an_array_with_its_steps_first_is_not_taken_for_few_long_signals(count, smooth):
    x = (X.cumsum(2) if smooth else X)[:count].transpose(0, 2, 1)
    with pytest.raises(DataError, match=f"80 steps of {count} samples.*swapaxes"):
        rulelens.extract(Recurrent(3), x.swapaxes(0, 1))
    assert open_model(Recurrent(3), x, Setup()).extractor.modality.axes.shape == (STEPS, 3)
    told = open_model(Recurrent(3), x.swapaxes(0, 1), Setup(axes="time,channel"))
    assert told.extractor.modality.axes.shape == (count, 3)


def test_a_frames_rows_are_signals_for_a_network_that_takes_no_others():
    model, rows = detector(), pd.DataFrame(X[:, 1]).add_prefix("t")
    model[0].weight.data = model[0].weight.data[:, 1:2]
    found = rulelens.extract(model, rows)
    assert "in steps 40-59" in words(found)[0]
    np.testing.assert_array_equal(found.predict(rows), Y == 1)


def test_a_long_strip_of_bytes_stays_an_image():
    strips = np.random.default_rng(0).integers(256, size=(20, 8, 64), dtype=np.uint8)

    def noun(x):
        opened = open_model(lambda x: x[:, 0, 0] > x[:, 0, 1], x, Setup())
        return opened.extractor.modality.viewer.noun

    assert (noun(strips), noun(strips / 255)) == ("image", "signal")


def test_slow_signals_are_worded_in_hours():
    hourly = {"channel_names": LEADS, "sampling_rate": 1 / 3600}
    found = rulelens.describe(lambda x: x[:, 1, 40:60].max(1) > 2, X, size=1, **hourly)
    assert re.search(r"lead II (peaks above|stays below) \S+ between 40 and 60 h", words(found)[0])


def test_a_function_is_described_and_a_cue_that_it_ignores_is_left_out():
    def tinted(x, spiked):
        return x + np.float32([[0], [0], [1]]) * np.where(spiked, 2, -2)[:, None, None]

    def model(x):
        return (x[:, 1].max(1) > 2).astype(int)

    found = rulelens.describe(model, tinted(X, Y == 1), size=2, method="compact")
    assert all(text.startswith("channel 1") for text in words(found))
    assert (found.predict(tinted(X_TEST, Y_TEST != 1)) == (Y_TEST == 1)).all()


def test_a_hum_that_the_model_ignores_is_left_out_even_on_the_spikes_own_lead():
    def humming(x, where):
        return x[:, 1] + 0.4 * np.sin(np.arange(STEPS) * np.pi / 2) * where[:, None]

    x, new = humming(X, Y == 1), humming(X_TEST, Y_TEST != 1)
    found = rulelens.describe(lambda x: x.max(1) > 2, x, method="compact", sampling_rate=RATE)
    assert any("-55 Hz" in cue or "-65 Hz" in cue for cue in found.broken_cues)
    assert (found.predict(new) == (Y_TEST == 1)).mean() > 0.97


def test_an_audit_finds_both_causes_and_a_repair_removes_one(units):
    cues = {cue.favours: cue for cue in units.audit().cues}
    assert re.fullmatch(r"lead II peaks above [\d.]+ between 0.18 and 0.3 s", cues["1"].text)
    assert cues["2"].text == "lead I is strong at 45-55 Hz"
    assert min(cues["1"].taken_out, cues["2"].taken_out) > 0.9

    def model(x):
        return answers(detector(), np.float32(x))

    added = rulelens.repair(model, X, Y, cues["2"], progress=False)
    humming = np.abs(np.fft.rfft(added.inputs[:, 0])[:, 20]) > 20
    assert [humming[added.labels == label].mean() for label in range(3)] == [0.5] * 3


def test_a_network_with_steps_first_is_repaired(monkeypatch):
    monkeypatch.setattr("rulelens.audit.tuning.MOST_ROUNDS", 1)
    monkeypatch.setattr("rulelens.audit.tuning.RATES", (1e-2,))
    x, y = X[:, :, 40:60].transpose(0, 2, 1), (Y == 1).astype(int)
    cue = {"channel": "lead II", "time": (0, 0.1)}
    done = rulelens.mend(Recurrent(3), x, y, cue, recheck=False, **TOLD)
    assert done.cues == ("lead II",)
    assert done.after.changed.share < done.before.changed.share


def test_pictures_mark_the_tested_stretch(page, tmp_path):
    rule = next(rule for rule in page.rules if rule.label == 1)
    picture = page.extractor.modality.viewer.centroid(page.rules, rule, page.kept)
    ((box,),) = [[dot.block for dot in picture.dots]]
    assert (box.left / picture.width, box.right / picture.width) == (36 / STEPS, 60 / STEPS)
    page.report(tmp_path / "page.html", X_TEST, Y_TEST)
    assert picture.uri in (tmp_path / "page.html").read_text()


def test_the_command_line_takes_a_signal_in_each_row(command):
    np.savetxt("x.csv", X[:, 1], delimiter=",")
    head = Recurrent(1).head
    head.bias.data[0] = 8
    torch.save(nn.Sequential(nn.AdaptiveMaxPool1d(1), head), "model.pt")
    done = command("describe", "model.pt", "x.csv", "--method", "compact", "--sampling-rate", RATE)
    stretch = re.search(r"the signal [a-z ]+ [\d.]+ between (\S+) and (\S+) s", done.out)
    assert 0.15 < float(stretch[1]) <= 0.2
    assert 0.3 <= float(stretch[2]) < 0.35


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"axes": "time"}, "does not fit samples of shape"),
        ({"axes": "channel,depth"}, "such as axes='channel,time'"),
        ({"channel_names": ["a", "b"]}, "must give 3 different names"),
        ({"channel_names": ["a", "a", "b"]}, "must give 3 different names"),
        ({"sampling_rate": 0}, "steps in a second"),
        ({"sampling_rate": 5, "axes": "row,column"}, "needs an axis of time"),
        ({"features": "concepts"}, "features='descriptors'"),
    ],
)
def test_refusals_name_the_option(options, message):
    with pytest.raises(OptionError, match=message):
        rulelens.describe(detector(), X, **options)


def test_a_missing_channel_is_told_in_the_models_own_words():
    with pytest.raises(ModelError, match="to have 3 channels, but got 2"):
        rulelens.extract(detector(), X[:, :2])


def test_plain_rows_are_signals_only_if_the_user_says_so():
    with pytest.raises(OptionError, match="axes='time'"):
        rulelens.describe(lambda x: x.max(1) > 2, X[:, 1], features="descriptors")


@pytest.mark.parametrize(
    ("cue", "message"),
    [
        ("lead V", "no channel 'lead V'"),
        ({"when": (0, 1)}, "channel, time, frequency"),
        ({"time": (0, 9)}, "ends outside"),
        ({"time": (0.3, 0.1)}, "its first and its last"),
        ({"frequency": (500, 600)}, "holds no frequency"),
    ],
)
def test_a_cue_outside_the_signal_is_refused(cue, message):
    with pytest.raises(OptionError, match=message):
        rulelens.mend(detector(), X, Y, cue, **TOLD)
