import pickle
import sys
import tracemalloc
import zipfile

import numpy as np
import psutil
import pytest
from PIL import Image
from sklearn.linear_model import LogisticRegression

import rulelens
from rulelens.data import samples
from rulelens.data.folders import Folder
from rulelens.data.samples import as_samples, part_of
from rulelens.extraction.opening import open_model
from rulelens.modalities.setup import Setup
from tests import zoo

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's page counts")
X = zoo.rows(2**16, 64)


@pytest.fixture
def path(tmp_path, monkeypatch):
    """A file of 16 MB, which counts as large."""
    monkeypatch.setattr(samples, "LARGE_BYTES", 2**20)
    monkeypatch.setattr(samples, "WINDOW_BYTES", 2**20)
    np.save(tmp_path / "x.npy", X)
    return tmp_path / "x.npy"


def resident(path):
    return sum(part.rss for part in psutil.Process().memory_maps() if part.path == str(path))


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_a_mapped_file_does_not_stay_in_memory(path, mode):
    array = np.load(path, mmap_mode=mode)
    found = as_samples(array[10:])
    for rows in (slice(None), slice(5, 2, -1), np.array([60_000, 3, -1, 3]), 7, slice(0)):
        np.testing.assert_array_equal(found[rows], X[10:][rows], strict=True)
    assert resident(path) == 0
    array.sum()
    assert resident(path) >= X.nbytes


@pytest.mark.parametrize("mode", ["r+", "c"])
def test_changes_to_a_mapped_array_survive(path, mode):
    array = np.load(path, mmap_mode=mode)
    array[5] = 9
    assert as_samples(array)[:][5, 0] == array[5, 0] == 9


@pytest.mark.parametrize("kind", ["network", "named", "estimator"])
def test_opening_a_model_does_not_read_a_large_file(path, kind):
    model = zoo.linear(np.eye(2, 64))
    if kind == "estimator":
        model = LogisticRegression().fit(X[:99], X[:99, 0] > 0)
    setup = Setup(feature_names=[f"c{at}" for at in range(64)] if kind == "named" else None)
    open_model(model, X[:99], setup)
    tracemalloc.start()
    opened = open_model(model, path, setup)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert max(peak, resident(path)) < X.nbytes / 10
    assert opened.samples.shape == X.shape


def test_rules_for_a_streamed_estimator_keep_their_names_and_load_again(path, tmp_path):
    model, x = LogisticRegression().fit(X[:999], X[:999, 3] > 0), np.load(path, "r")[:5000]
    found = rulelens.extract(model, x, feature_names=[f"c{at}" for at in range(64)], max_rules=2)
    assert "c3" in str(found.rules)
    found.save(tmp_path / "rules.json")
    assert rulelens.load(tmp_path / "rules.json", model).evaluate(x).fidelity > 0.9


def test_a_part_of_an_array_holds_only_its_rows(path):
    rows = np.array([1, 50, 60_000])
    for whole in (X, as_samples(np.load(path, mmap_mode="r"))):
        sent = pickle.dumps(part_of(whole, rows))
        assert len(sent) < 2 * X[rows].nbytes
        np.testing.assert_array_equal(pickle.loads(sent), X[rows], strict=True)


@pytest.mark.parametrize("source", ["images", "images.zip"])
def test_a_part_of_some_images_holds_only_names(tmp_path, monkeypatch, source):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "images").mkdir()
    with zipfile.ZipFile("images.zip", "w") as archive:
        for shade in range(200):
            Image.new("L", (32, 32), shade).save(f"images/{shade}.png")
            archive.write(f"images/{shade}.png")
    reads, read = [], Folder.read
    monkeypatch.setattr(Folder, "read", lambda self, name: reads.append(name) or read(self, name))
    sent = pickle.dumps(part_of(as_samples(rulelens.read(source).inputs), np.array([3, 150])))
    assert (len(sent) < 1000, len(reads)) == (True, 64)
    monkeypatch.chdir(tmp_path / "images")
    np.testing.assert_allclose(pickle.loads(sent)[:].mean((1, 2, 3)) * 255, [3, 150], rtol=1e-5)
