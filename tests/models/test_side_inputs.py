import pickle
import warnings

import numpy as np
import pytest
import torch
from torch import nn

from rulelens.errors import ModelError
from rulelens.models.connecting import connect
from rulelens.models.loading import load_model, open_backend
from tests.models.keras_zoo import keras, layers

IDS = np.array([[3, 1, 0, 0], [2, 0, 0, 0], [1, 2, 3, 1], [3, 3, 2, 0]])
EXAMPLE = torch.tensor(IDS), torch.tensor(IDS > 0).long()


def sides(ids):
    return {"attention_mask": (ids > 0).astype(np.int64), "token_type_ids": np.zeros_like(ids)}


class Masked(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.head = nn.Embedding(4, 3), nn.Linear(3, 2)

    def forward(self, ids, mask):
        return self.head((self.words(ids) * mask[..., None]).sum(1))


class Wrapper(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, **batch):
        return self.inner(batch["input_ids"], batch["attention_mask"])


def as_onnx(model, folder):
    names = ["input_ids", "attention_mask"]
    axes = {name: {0: "batch"} for name in names}
    path = folder / "model.onnx"
    torch.onnx.export(model, EXAMPLE, path, input_names=names, dynamic_axes=axes, dynamo=False)
    return load_model(path)


FORMS = {
    "module": lambda model, _: model,
    "wrapper": lambda model, _: Wrapper(model),
    "traced": lambda model, _: torch.jit.trace(model, EXAMPLE),
    "exported": lambda model, _: torch.export.export(model, EXAMPLE),
    "by name": lambda model, _: torch.export.export(model, EXAMPLE[:1], {"mask": EXAMPLE[1]}),
    "onnx": as_onnx,
}


@pytest.mark.parametrize("form", FORMS)
def test_the_mask_reaches_the_model_and_its_copy(form, tmp_path):
    model = Masked()
    with warnings.catch_warnings(action="ignore"):
        backend = open_backend(FORMS[form](model, tmp_path))
    backend.side_inputs = sides
    network = pickle.loads(pickle.dumps(connect(backend, IDS)))
    np.testing.assert_allclose(network.forward(IDS)[1], model(*EXAMPLE).detach(), atol=1e-5)


def test_the_mask_reaches_a_keras_model():
    ids, mask = keras.Input((4,), dtype="int32", name="ids"), keras.Input((4,), name="padding_mask")
    summed = layers.Dot(1)([layers.Embedding(4, 3)(ids), mask])
    model = keras.Model({"padding_mask": mask, "ids": ids}, layers.Dense(2)(summed))
    backend = open_backend(model)
    backend.side_inputs = sides
    wanted = model({"ids": IDS, "padding_mask": 1.0 * (IDS > 0)}).detach()
    np.testing.assert_allclose(connect(backend, IDS).forward(IDS)[1], wanted, atol=1e-5)


def test_an_input_that_nothing_gives_is_named():
    with pytest.raises(ModelError, match="needs the input 'mask' beside the samples"):
        connect(open_backend(Masked()), IDS)
