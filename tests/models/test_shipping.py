import os
import pickle
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import rulelens
from rulelens.errors import ModelError
from rulelens.extraction.opening import open_model
from rulelens.modalities.setup import Setup
from rulelens.models.shipping import packed, unpacked
from tests import zoo
from tests.models import keras_zoo

X = zoo.images(24)
WORKER = """
import pickle, sys
from pathlib import Path
from rulelens.models.shipping import unpacked
found = {}
for name, content in pickle.loads(Path("jobs").read_bytes()).items():
    extractor, samples = unpacked(content)
    found[name] = extractor.network.forward(extractor.conform(samples))
Path("found").write_bytes(pickle.dumps(found))
"""


def job(model, x=X, **setup):
    opened = open_model(model, x, Setup(**setup))
    return opened.cut_at(None), opened.samples


def own_keras_model():
    keras = keras_zoo.keras

    class Own(keras.Model):
        def __init__(self, **options):
            super().__init__(**options)
            self.conv, self.out = keras.layers.Conv2D(2, 3), keras.layers.Dense(3)

        def call(self, x):
            return self.out(keras.ops.max(self.conv(x), (1, 2)))

    model = Own()
    model(keras_zoo.IMAGES)
    return model


def test_every_kind_of_model_gives_the_same_bits_in_another_process(tmp_path):
    model, example = zoo.balanced(zoo.Convolutional, X), torch.tensor(X[:2])
    table = pd.DataFrame(zoo.rows(50), columns=list("abcde"))
    scaler = StandardScaler().fit(table)
    with warnings.catch_warnings(action="ignore"):
        script = torch.jit.script(model)
        torch.export.save(torch.export.export(model, (example,)), tmp_path / "model.pt2")
        program = rulelens.load_model(tmp_path / "model.pt2", trust=True)
    jobs = {
        "keras": job(keras_zoo.nested(), keras_zoo.IMAGES),
        "own keras": job(own_keras_model(), keras_zoo.IMAGES),
        "torch": job(zoo.cnn()),
        "script": job(script),
        "program": job(program),
        "onnx": job(zoo.save_onnx(model, X, tmp_path / "model.onnx")),
        "discretised": job(rulelens.discretise(zoo.cnn(), X)),
        "estimator": job(LogisticRegression().fit(table, table.a > 0), table),
        "transformer": job(zoo.mlp(), table, transformer=scaler),
        "function": job(lambda rows: np.where(rows.a > 0, "yes", "no"), table),
    }
    sent = {name: cloudpickle.dumps(one) for name, one in jobs.items()}

    (tmp_path / "code").mkdir()
    (tmp_path / "code/shipped_parts.py").write_text(
        "import torch\nclass Twice(torch.nn.Module):\n    def forward(self, x): return 2 * x"
    )
    (tmp_path / "code/net.py").write_text(
        "from torch import nn\nfrom shipped_parts import Twice\nclass Net(nn.Sequential):\n"
        "    def __init__(self): super().__init__(Twice(), nn.Linear(5, 2))"
    )
    jobs["built"] = job(rulelens.load_model(f"{tmp_path}/code/net.py:Net"), zoo.rows(50))
    sent["built"] = packed(jobs["built"])

    (tmp_path / "jobs").write_bytes(pickle.dumps(sent))
    environment = {name: value for name, value in os.environ.items() if name != "KERAS_BACKEND"}
    environment |= {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-c", WORKER], cwd=tmp_path, env=environment, check=True)
    found = pickle.loads((tmp_path / "found").read_bytes())
    for name, (extractor, samples) in jobs.items():
        wanted = extractor.network.forward(extractor.conform(samples))
        for there, here in zip(found[name], wanted, strict=True):
            np.testing.assert_array_equal(there, here, name, strict=True)


def test_a_model_that_cannot_travel_says_so():
    model = zoo.mlp()
    model.lock = threading.Lock()
    with pytest.raises(ModelError, match=r"cannot be sent.*lock"):
        packed(job(model, zoo.rows()))


def test_a_model_whose_code_is_missing_says_so(monkeypatch):
    content = packed(job(zoo.Convolutional()))
    monkeypatch.delattr(zoo, "Convolutional")
    with pytest.raises(ModelError, match=r"cannot rebuild.*Convolutional"):
        unpacked(content)


def slowly(values):
    time.sleep(0.002)
    return values


@pytest.mark.parametrize("kind", ["torch", "keras", "onnx"])
def test_threads_that_share_a_model_get_their_own_results(kind, tmp_path):
    model, x = zoo.balanced(lambda: zoo.Wrapped(slowly), X), X
    if kind == "onnx":
        model = zoo.save_onnx(model, X, tmp_path / "model.onnx")
    elif kind == "keras":
        model, x = keras_zoo.sequential(), keras_zoo.IMAGES
        model.layers[0].activation = slowly
    networks = [job(model, x)[0].network for _ in range(2)]
    parts = np.split(x[:24], 12)

    def run(at):
        features, scores = networks[at % 3 == 0].forward(parts[at])
        return np.c_[features, scores, networks[0].head(features[::-1])]

    wanted = list(map(run, range(12)))
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(run, range(12))), wanted)
