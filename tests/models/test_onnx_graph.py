import warnings
from functools import partial

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16
from torch import nn

import rulelens
from rulelens.extraction.opening import open_model
from rulelens.modalities.setup import Setup
from rulelens.models.onnx import backend as onnx_graph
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
    network = rulelens.extract(path, X, max_rules=3).extractor.network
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


def cut(model):
    return open_model(model, X, Setup()).cut_at(None).network


def plain_scores(path):
    session = onnxruntime.InferenceSession(path)
    return np.concatenate([session.run(None, {"x": image[None]})[0] for image in X])


class Calibration:
    def __init__(self):
        self.get_next = partial(next, ({"x": image[None]} for image in X), None)


@pytest.mark.parametrize("form", ["dynamic", "QOperator", "QDQ", "signed QDQ", "float16"])
def test_a_shrunk_model_is_cut_at_its_head_and_is_the_same_in_any_batch(form, tmp_path):
    model = zoo.balanced(zoo.Convolutional, X)
    source, path = zoo.save_onnx(model, X, tmp_path / "model.onnx"), tmp_path / "small.onnx"
    with warnings.catch_warnings(action="ignore"):
        if form == "dynamic":
            quantization.quantize_dynamic(source, path, weight_type=quantization.QuantType.QUInt8)
        elif form == "float16":
            onnx.save(convert_float_to_float16(onnx.load(source), keep_io_types=True), path)
        else:
            kind = quantization.QuantType["QInt8" if form == "signed QDQ" else "QUInt8"]
            quantization.quantize_static(
                source, path, Calibration(), quantization.QuantFormat[form.split()[-1]],
                activation_type=kind, weight_type=kind,
            )  # fmt: skip
    network = cut(path)
    features, scores = network.forward(X)
    exact = model.features(torch.tensor(X)).detach().numpy()
    assert features.shape == exact.shape
    # Without VNNI, ONNX Runtime's sums of signed weights saturate, so that model itself is off.
    if form != "signed QDQ":
        np.testing.assert_allclose(features, exact, atol=0.03)
    np.testing.assert_array_equal(network.forward(X[3:8])[0], features[3:8])
    slack = 0.05 if form == "float16" else 1e-5
    np.testing.assert_allclose(scores, plain_scores(path), atol=slack)
    np.testing.assert_allclose(network.head(features), scores, atol=slack)


def test_nodes_may_be_in_any_order(tmp_path):
    path = zoo.save_onnx(zoo.cnn(), X, tmp_path / "model.onnx")
    model = onnx.load(path)
    model.graph.node.reverse()
    assert cut(model).wiring == cut(path).wiring
    np.testing.assert_allclose(cut(model).forward(X)[1], plain_scores(path), atol=1e-5)


def test_large_weights_stay_out_of_the_serialised_graph(tmp_path, monkeypatch):
    path = zoo.save_onnx(zoo.cnn(), X, tmp_path / "model.onnx")
    wanted, start, graphs = plain_scores(path), onnxruntime.InferenceSession, []
    monkeypatch.setattr(onnx_graph, "MOST_BYTES_INSIDE", 600)
    monkeypatch.setattr(
        onnxruntime, "InferenceSession", lambda *args: graphs.append(args[0]) or start(*args)
    )
    np.testing.assert_allclose(cut(path).forward(X)[1], wanted, atol=1e-5)
    weights = zoo.cnn()[6].weight.detach().numpy().tobytes()
    assert weights in path.read_bytes()
    assert graphs
    assert not any(weights in graph for graph in graphs)
