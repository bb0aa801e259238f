"""What happens on a GPU, with stand-ins for one."""

import pickle

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils import prune

from rulelens.errors import ModelError
from rulelens.models.connecting import connect
from rulelens.models.torch import backend as pytorch
from rulelens.models.torch.backend import TorchBackend
from rulelens.models.torch.copies import copy_to
from rulelens.models.torch.settings import FULL_PRECISION
from tests import zoo

X = zoo.rows(100)
META = torch.device("meta")


class Shifted(nn.Module):
    """Has tensors that `Module.to` does not move."""

    def __init__(self):
        super().__init__()
        self.inner, self.mean, self.scales = zoo.mlp(), torch.ones(5), [torch.ones(5) * 2]

    def forward(self, x):
        return self.inner((x - self.mean) * self.scales[0] + torch.ones(5, device=x.device))


@pytest.mark.parametrize("form", ["attributes", "pruned", "exported"])
def test_a_copy_runs_on_another_device_and_the_model_stays(form):
    model, x = Shifted(), torch.tensor(X)
    if form == "pruned":
        prune.l1_unstructured(model.inner[0], "weight", 0.5)
    wanted = model(x)
    model = torch.export.export(model, (x,)) if form == "exported" else model
    moved = copy_to(model, META)
    model, moved = (m.module() if form == "exported" else m for m in (model, moved))
    assert moved(x.to(META)).device == META
    assert torch.equal(model(x), wanted)


@pytest.mark.parametrize("gpu", [torch.cuda, torch.backends.mps])
def test_a_gpu_is_chosen_and_left_if_the_model_cannot_go_there(gpu, monkeypatch):
    asked = []

    def refuse(model, device):
        asked.append(device.type)
        raise RuntimeError("no room")

    monkeypatch.setattr(gpu, "is_available", lambda: True)
    monkeypatch.setattr(pytorch, "copy_to", refuse)
    model = zoo.mlp()
    scores = connect(TorchBackend(model), X).forward(X)[1]
    assert asked == ["cuda" if gpu is torch.cuda else "mps"]
    np.testing.assert_allclose(scores, zoo.scores_of(model, X), atol=1e-5)


class CpuOnly(Shifted):
    def forward(self, x):
        return self.inner(torch.from_numpy(x.numpy()))


def test_a_model_that_fails_on_the_gpu_goes_home_unless_that_was_asked_for(monkeypatch):
    monkeypatch.setattr(pytorch, "_choose_device", lambda wanted, home: META)
    model = CpuOnly()
    scores = connect(TorchBackend(model), X).forward(X)[1]
    np.testing.assert_allclose(scores, zoo.scores_of(model, X), atol=1e-5)
    with pytest.raises(ModelError, match="fails on samples"):
        connect(TorchBackend(model, "meta"), X)


def test_no_float64_reaches_the_device_of_a_float32_model(monkeypatch):
    moved, to = [], torch.Tensor.to

    def noting(tensor, *args, **kwargs):
        if args and isinstance(args[0], torch.device):
            moved.append(tensor.dtype)
        return to(tensor, *args, **kwargs)

    backend = TorchBackend(zoo.mlp())
    monkeypatch.setattr(torch.Tensor, "to", noting)
    backend.run(X.astype(np.float64))
    assert set(moved) == {torch.float32}


def test_a_worker_chooses_its_own_device(monkeypatch):
    model = zoo.mlp()
    with monkeypatch.context() as client:
        client.setattr(pytorch, "_choose_device", lambda wanted, home: META)
        sent = pickle.dumps(TorchBackend(model))
    scores = pickle.loads(sent).run(X).outputs[""].values
    np.testing.assert_allclose(scores, zoo.scores_of(model, X), atol=1e-5)


@pytest.mark.parametrize("room", [10, 0])
def test_running_out_of_memory_shrinks_the_batch(room):
    refused = []

    def limit(module, args):
        if len(args[0]) > room:
            refused.append(len(args[0]))
            raise torch.OutOfMemoryError("CUDA out of memory.")

    model = zoo.mlp()
    wanted = zoo.scores_of(model, X)
    model.register_forward_pre_hook(limit)
    if not room:
        with pytest.raises(ModelError, match="runs out of memory"):
            connect(TorchBackend(model), X)
        return
    network = connect(TorchBackend(model), X)
    refused.clear()
    np.testing.assert_allclose(network.forward(X)[1], wanted, atol=1e-5)
    assert not refused


@pytest.mark.skipif(not hasattr(torch.backends, "fp32_precision"), reason="needs PyTorch 2.9")
@pytest.mark.parametrize("way", ["none", "general", "matmul"])
def test_tf32_is_off_while_a_model_runs_however_it_was_turned_on(way):
    backends = torch.backends
    owners = backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn

    def precisions():
        return [owner.fp32_precision for owner in owners]

    untouched, switch = precisions(), backends if way == "general" else owners[0]
    switch.fp32_precision = "none" if way == "none" else "tf32"
    try:
        before = precisions()
        with FULL_PRECISION:
            with FULL_PRECISION:
                assert backends.cudnn.deterministic
            assert precisions() == ["ieee"] * 3
        assert precisions() == before
    finally:
        switch.fp32_precision = "none"
    assert precisions() == untouched
    assert not backends.cudnn.deterministic
