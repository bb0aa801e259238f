import random
import shutil
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from torch.utils import data
from torch.utils.data import DataLoader, TensorDataset

import rulelens
from rulelens.data.reading import Wanted, as_dataset
from rulelens.data.samples import as_samples
from rulelens.errors import DataError, LimitError
from rulelens.modalities.scale import CHECKED_SAMPLES
from tests import zoo

X = zoo.images()
Y = np.where(np.arange(300) % 7, zoo.classes_of(zoo.cnn(), X), 0)
TENSORS = TensorDataset(torch.tensor(X), torch.tensor(Y))


class Rows(data.Dataset):
    def __init__(self, item=lambda x, y: (x, y), x=X):
        self.item, self.x, self.reads = item, x, Counter()

    def __len__(self):
        return len(self.x)

    def __getitem__(self, row):
        self.reads[row] += 1
        return self.item(self.x[row], int(Y[row]))


class Stream(data.IterableDataset):
    def __init__(self):
        self.items = zip(X, Y, strict=True)

    def __iter__(self):
        return self.items


def read(source):
    found = as_dataset(source, Wanted())
    return as_samples(found.inputs), found.labels


@pytest.mark.parametrize(
    "make",
    [
        lambda: TENSORS,
        Rows,
        Stream,
        lambda: DataLoader(TENSORS, 64, shuffle=True, drop_last=True),
        lambda: DataLoader(Rows(), 64, shuffle=True, drop_last=True, num_workers=1),
        lambda: DataLoader(Stream(), 64, drop_last=True),
        lambda: DataLoader(Rows(), sampler=data.WeightedRandomSampler([1] * 300, 10)),
        lambda: DataLoader(Rows(), sampler=data.DistributedSampler(Rows(), 1, 0)),
        lambda: DataLoader([(X[:200], Y[:200]), (X[200:], Y[200:])], None, shuffle=True),
        lambda: Rows(lambda x, y: {"id": 0, "pixel_values": x, "label": y}),
        lambda: Rows(lambda x, y: {"scan": x, "target": y}),
        lambda: DataLoader(
            Rows(lambda x, y: (y, x)), collate_fn=lambda rows: data.default_collate(rows)[::-1]
        ),
    ],
)
def test_every_row_comes_once_and_in_order_with_its_label(make):
    samples, labels = read(make())
    np.testing.assert_array_equal(samples[np.array([250, 3, 3])], X[[250, 3, 3]], strict=True)
    np.testing.assert_array_equal(labels, Y)
    np.testing.assert_array_equal(samples[:], X, strict=True)


@pytest.mark.parametrize("whole", [TENSORS, Rows()])
def test_a_subset_is_honoured(whole):
    rows = [40, 7, 299, 8]
    for source in (
        data.Subset(whole, rows),
        DataLoader(whole, 3, sampler=data.SubsetRandomSampler(rows), drop_last=True),
        DataLoader(whole, batch_sampler=[rows[:1], rows[1:]]),
        DataLoader(data.Subset(whole, range(1, 300)), sampler=[row - 1 for row in rows]),
    ):
        samples, labels = read(source)
        np.testing.assert_array_equal(samples[:], X[rows])
        np.testing.assert_array_equal(labels, Y[rows])


def test_a_loader_gives_what_its_arrays_give(tmp_path):
    loader = DataLoader(Rows(), 32, shuffle=True)
    found = rulelens.extract(zoo.cnn(), loader, max_rules=5)
    wanted = rulelens.extract(zoo.cnn(), X, labels=Y, max_rules=5)
    assert (found.rules, found.scores) == (wanted.rules, wanted.scores)
    assert found.evaluate(loader) == wanted.evaluate(X, Y)
    assert found.trace(loader).rules == wanted.trace(X, labels=Y).rules
    assert str(found.audit(loader)) == str(wanted.audit(X, Y))
    np.testing.assert_array_equal(found.predict(loader), wanted.predict(X))
    found.report(tmp_path / "report.html", loader)


def test_labels_are_refused_beside_what_was_observed_of_a_shuffling_loader(explained):
    observed = explained.observe(DataLoader(Rows(), 32, shuffle=True))
    with pytest.raises(rulelens.RulelensError, match="The loader shuffles"):
        explained.evaluate(observed, Y)


def test_a_loader_of_plain_rows_suits_a_predictor():
    x = zoo.rows(300)
    model = LogisticRegression().fit(x, x[:, 0] > 0)
    loader = Rows(lambda x, _: x, x)
    found = rulelens.extract(model, loader)
    assert found.rules == rulelens.extract(model, x).rules
    np.testing.assert_array_equal(found.features(loader), x)


def test_texts_and_labels_may_be_words():
    found = as_dataset(Rows(lambda _, y: (f"text {y}", "abc"[y])), Wanted())
    assert found.inputs == [f"text {y}" for y in Y]
    assert list(found.labels) == ["abc"[y] for y in Y]


def test_labels_cost_no_second_reading(explained):
    rows = Rows()
    samples, labels = read(rows)
    assert rows.reads.total() < 40
    rows.reads.clear()
    samples[np.arange(0, 300, 3)]
    np.testing.assert_array_equal(labels, Y)
    assert max(rows.reads.values()) == 1
    rows.reads.clear()
    explained.evaluate(rows)
    # Two checks of the new data each read a few rows again.
    assert rows.reads.total() < 340 + 2 * CHECKED_SAMPLES


@pytest.mark.parametrize(
    "make",
    [
        lambda: DataLoader(TENSORS, shuffle=True),
        lambda: DataLoader(Rows(), sampler=data.SubsetRandomSampler(range(300))),
        lambda: DataLoader(Rows(), sampler=data.DistributedSampler(Rows(), 1, 0)),
        lambda: DataLoader(Rows(), collate_fn=lambda rows: data.default_collate(rows[::-1])),
        Stream,
    ],
)
def test_labels_beside_a_loader_of_unknown_order_are_refused(make, explained):
    with pytest.raises(DataError, match="wrong samples"):
        rulelens.extract(zoo.cnn(), make(), labels=Y)
    with pytest.raises(DataError, match="wrong samples"):
        explained.evaluate(make(), Y)


def test_labels_beside_an_ordered_loader_are_used(explained):
    other = np.where(np.arange(300) % 5, Y, 1)
    assert explained.evaluate(DataLoader(Rows(), 32), other) == explained.evaluate(X, other)


@pytest.mark.parametrize(
    "draw",
    [
        random.random,
        np.random.random,
        lambda: torch.rand(1).item(),
        np.random.default_rng(0).random,
    ],
)
def test_augmented_rows_repeat_and_the_generators_are_left_alone(draw):
    def states():
        numpy = np.random.get_state()  # noqa: NPY002
        return random.getstate(), numpy[1].tolist(), numpy[2], torch.get_rng_state().tolist()

    before = states()
    samples, _ = read(DataLoader(Rows(lambda x, _: x + draw()), 8, shuffle=True))
    whole = samples[:]
    np.testing.assert_array_equal(samples[np.array([77, 5])], whole[[77, 5]])
    assert len(np.unique((whole - X)[:, 0, 0, 0].round(4))) > 250
    assert states() == before


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (Rows(lambda x, y: (x, y, y)), "3 parts"),
        (Rows(lambda x, y: {"scan": x, "id": y, "y": y}), "'scan', 'id'"),
        (Rows(lambda x, y: ({"a": x}, y)), "as a dict"),
        (Rows(lambda x, y: 1 / 0), "ZeroDivisionError"),
        (Rows(x=X[:0]), "no samples"),
        (DataLoader(Rows(), collate_fn=lambda rows: torch.zeros(len(rows), len(rows))), "one size"),
        (DataLoader(Rows(), collate_fn=lambda rows: torch.zeros(5, 3)), "one row for each"),
    ],
)
def test_a_loader_that_cannot_be_used_says_why(source, message):
    with pytest.raises(DataError, match=message):
        read(source)


def test_a_stream_needs_room_on_the_disk(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(LimitError, match="TMPDIR"):
        read(Stream())


def test_other_samples_do_not_import_torch():
    code = (
        "import sys; from rulelens.data.reading import *; as_dataset([[1]], Wanted());"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
