import numpy as np
import onnx
import pytest
import torch
from torch import nn

import rulelens
from tests import zoo

X = zoo.images(80)


@pytest.mark.parametrize("fixed_batch", [False, True])
@pytest.mark.parametrize("build", [zoo.Convolutional, zoo.SharedRelu, zoo.GlobalMax])
def test_an_exported_model_has_the_same_features_and_classes(build, fixed_batch, tmp_path):
    model = zoo.balanced(build, X)
    path = zoo.save_onnx(model, X, tmp_path / "model.onnx", fixed_batch)
    found = rulelens.extract(path, X, method="dimlp")
    np.testing.assert_allclose(
        found.features(X), model.features(torch.tensor(X)).detach(), atol=1e-5
    )
    np.testing.assert_array_equal(found.predict(X), zoo.classes_of(model, X))


def test_weights_in_a_side_file_and_a_final_softmax(tmp_path):
    model = nn.Sequential(zoo.cnn(), nn.Softmax(1)).eval()
    path = zoo.save_onnx(model, X, tmp_path / "model.onnx")
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="side", size_threshold=0)
    network = rulelens.extract(path, X, max_rules=3).lens.network
    np.testing.assert_allclose(network.forward(X)[1], zoo.scores_of(zoo.cnn(), X), atol=1e-4)

    (tmp_path / "side").unlink()
    with pytest.raises(rulelens.RulelensError, match="damaged or incomplete"):
        rulelens.extract(path, X)


def test_a_bypassed_node_is_no_cut(tmp_path):
    path = zoo.save_onnx(zoo.balanced(zoo.Skipping, X), X, tmp_path / "model.onnx")
    cuts = {cut.name: cut for cut in rulelens.layers(path, X)}
    assert cuts["/fc/Gemm"].problem == "part of the model passes round it"
    assert cuts["/out/Gemm"].default


def test_a_wrong_shape_names_both_shapes(tmp_path):
    path = zoo.save_onnx(zoo.cnn(), X, tmp_path / "model.onnx")
    with pytest.raises(rulelens.RulelensError, match=r"\(1, 9, 9\).*\(1, 8, 8\)"):
        rulelens.extract(path, zoo.images(shape=(1, 9, 9)))
