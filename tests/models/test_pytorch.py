import copy
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

import rulelens
from rulelens.extraction.opening import open_model
from rulelens.modalities.setup import Setup
from tests import zoo

X = zoo.images(64)


def network_of(model, x=X, cut=None, device=None):
    return open_model(model, x, Setup(device)).cut_at(cut).network


@pytest.mark.parametrize(
    "build",
    [
        zoo.Convolutional,
        zoo.SharedRelu,
        zoo.GlobalMax,
        zoo.Branching,
        zoo.Functional,
        zoo.Squeezing,
    ],
)
def test_features_and_head_reproduce_the_model(build):
    model = zoo.balanced(build, X)
    network = network_of(model)
    features, scores = network.forward(X)
    assert network.wiring.cut == "fc"
    np.testing.assert_allclose(features, model.features(torch.tensor(X)).detach(), atol=1e-5)
    np.testing.assert_allclose(scores, zoo.scores_of(model, X), atol=1e-4)
    np.testing.assert_allclose(network.head(features[::-1]), scores[::-1], atol=1e-4)
    np.testing.assert_allclose(network.forward(X[:1])[1], scores[:1], atol=1e-4)


def test_in_place_relu_does_not_overwrite_the_features():
    model = zoo.cnn()
    features = network_of(model, cut="7").forward(X)[0]
    assert features.min() < 0
    np.testing.assert_allclose(features, zoo.scores_of(model[:7], X), atol=1e-5)


@pytest.mark.parametrize("dtype", [np.int64, np.int32, np.uint8, np.float32])
def test_token_ids_of_any_type_reach_the_embedding(dtype):
    ids = zoo.tokens(40)
    model = zoo.balanced(zoo.TextCnn, ids)
    network = network_of(model, ids.astype(dtype))
    assert network.wiring.cut == "out"
    np.testing.assert_allclose(
        network.forward(ids.astype(dtype))[1], zoo.scores_of(model, ids), atol=1e-4
    )


def test_dense_layers_stored_as_convolutions_belong_to_the_head():
    model = nn.Sequential(
        nn.Conv2d(1, 4, 3),
        nn.ReLU(),
        nn.Conv2d(4, 16, 6),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(16, 3),
    )
    assert network_of(model).wiring.cut == "2"


def test_a_network_without_convolutions_is_cut_at_its_input():
    assert network_of(zoo.mlp(), zoo.rows()).wiring.cut == "input"


@pytest.mark.parametrize(
    "wrap",
    [
        lambda z: z,
        lambda z: z.squeeze(1),
        torch.sigmoid,
        lambda z: 1 / (1 + torch.exp(-z)),
    ],
)
def test_one_output_column_means_two_classes(wrap):
    model = zoo.balanced(lambda: zoo.Wrapped(wrap, classes=1), X)
    logits = zoo.Convolutional.forward(model, torch.tensor(X)).detach().numpy()[:, 0]
    scores = network_of(model).forward(X)[1]
    np.testing.assert_allclose(scores, np.c_[-logits, logits], atol=1e-3)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda z: z.softmax(1),
        lambda z: z.log_softmax(1),
        lambda z: SimpleNamespace(logits=z),
        lambda z: {"hidden": z.repeat(1, 2), "scores": z},
        lambda z: (z.repeat(1, 2), z),
    ],
)
def test_scores_are_found_in_any_kind_of_result(wrap):
    model = zoo.balanced(lambda: zoo.Wrapped(wrap), X)
    logits = zoo.Convolutional.forward(model, torch.tensor(X)).detach()
    np.testing.assert_allclose(network_of(model).forward(X)[1], logits, atol=1e-4)


@pytest.mark.parametrize("model_type", [torch.float32, torch.float64])
@pytest.mark.parametrize("data_type", [np.float16, np.float32, np.float64])
def test_the_types_of_model_and_data_need_not_match(model_type, data_type):
    model, x = copy.deepcopy(zoo.cnn()).to(model_type), X.astype(data_type)
    wanted = zoo.scores_of(zoo.cnn(), x.astype(np.float32))
    np.testing.assert_allclose(network_of(model, x).forward(x)[1], wanted, atol=1e-3)


@pytest.mark.parametrize("form", ["script", "trace", "export", "parallel"])
def test_compiled_and_wrapped_models_are_cut_like_the_original(form):
    model, example = zoo.balanced(zoo.Convolutional, X), torch.tensor(X[:2])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        other = {
            "script": lambda: torch.jit.script(model),
            "trace": lambda: torch.jit.trace(model, example),
            "export": lambda: torch.export.export(model, (example,)),
            "parallel": lambda: nn.DataParallel(model),
        }[form]()
    features, scores = network_of(other).forward(X[:7])
    np.testing.assert_allclose(features, model.features(torch.tensor(X[:7])).detach(), atol=1e-5)
    np.testing.assert_allclose(scores, zoo.scores_of(model, X[:7]), atol=1e-4)


def state_of(model):
    return (
        [(m.training, len(m._forward_hooks), len(m._forward_pre_hooks)) for m in model.modules()],
        {name: value.tolist() for name, value in model.state_dict().items()},
        [parameter.grad for parameter in model.parameters()],
    )


def test_a_model_in_training_mode_is_evaluated_and_left_as_it_was():
    model = copy.deepcopy(zoo.cnn()).train()
    model[0].eval()
    before = state_of(model)
    found = rulelens.extract(model, X, max_rules=3)
    assert state_of(model) == before
    assert found.rules == rulelens.extract(zoo.cnn(), X, max_rules=3).rules


@pytest.mark.parametrize("calls", [2, 6, 12])
@pytest.mark.parametrize("fault", [RuntimeError, KeyboardInterrupt])
def test_no_hook_survives_an_error(calls, fault):
    countdown = iter(range(calls))

    def fail_later(scores):
        if next(countdown, None) is None:
            raise fault("on fire")
        return scores

    model = zoo.balanced(lambda: zoo.Wrapped(fail_later), X).train()
    before = state_of(model)
    with pytest.raises((rulelens.RulelensError, KeyboardInterrupt)):
        rulelens.extract(model, X)
    assert state_of(model) == before


def test_a_model_that_writes_to_its_input_does_not_reach_the_users_array():
    x = zoo.rows()
    rulelens.extract(nn.Sequential(nn.ReLU(inplace=True), zoo.mlp()), x, max_rules=3)
    np.testing.assert_array_equal(x, zoo.rows())


def test_dropout_that_ignores_eval_mode_is_refused():
    model = zoo.Wrapped(lambda z: nn.functional.dropout(z, 0.5))
    with pytest.raises(rulelens.RulelensError, match="dropout"):
        network_of(model)


def test_an_unknown_device_is_named():
    with pytest.raises(rulelens.RulelensError, match="'abacus' cannot be used"):
        network_of(zoo.cnn(), device="abacus")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_gives_the_same_features_and_leaves_the_model_on_the_cpu():
    on_gpu, on_cpu = (network_of(zoo.cnn(), device=device).forward(X) for device in (None, "cpu"))
    np.testing.assert_allclose(on_gpu[0], on_cpu[0], atol=1e-5)
    assert next(zoo.cnn().parameters()).device.type == "cpu"


@pytest.mark.parametrize("form", ["module", "script", "made inside", "own mode"])
def test_inference_mode_changes_nothing(form):
    def build():
        torch.manual_seed(0)
        return nn.Sequential(zoo.Convolutional(classes=1), nn.Sigmoid())

    outside = network_of(build())
    with torch.inference_mode(form == "made inside"):
        model = build()
    if form == "own mode":
        model.forward = torch.inference_mode()(model.forward)
    with warnings.catch_warnings(action="ignore"):
        model = torch.jit.script(model) if form == "script" else model
    with torch.inference_mode():
        inside = network_of(model)
        found = inside.forward(X)
    assert inside.wiring == outside.wiring
    np.testing.assert_allclose(np.hstack(found), np.hstack(outside.forward(X)), atol=1e-5)


def test_the_callers_autocast_changes_nothing():
    with torch.autocast("cpu"):
        scores = network_of(zoo.cnn()).forward(X)[1]
    np.testing.assert_allclose(scores, zoo.scores_of(zoo.cnn(), X), atol=1e-4)


def test_a_compiled_model_stays_compiled():
    runs = []

    def compiler(graph, example):
        return lambda *args: (runs.append(1), graph(*args))[1]

    model = zoo.balanced(zoo.Convolutional, X)
    model.compile(backend=compiler)
    assert network_of(model).wiring.cut == "fc"
    assert not runs
    model(torch.tensor(X))
    assert runs


@pytest.mark.parametrize("bounds", [{"max": 6}, {"min": 5}, {"min": 4, "max": 500}])
def test_an_exported_program_gets_batches_within_its_bounds(bounds, tmp_path):
    model, x = zoo.mlp(), zoo.rows(600)
    shapes = ({0: torch.export.Dim("batch", **bounds)},)
    with warnings.catch_warnings(action="ignore"):
        program = torch.export.export(model, (torch.tensor(x[:5]),), dynamic_shapes=shapes)
        torch.export.save(program, tmp_path / "model.pt2")
        program = rulelens.load_model(tmp_path / "model.pt2", trust=True)
    scores = network_of(program, x).forward(x)[1]
    np.testing.assert_allclose(scores, zoo.scores_of(model, x), atol=1e-5)


def test_a_dynamically_quantised_model_gives_the_same_scores_in_any_batch():
    x = zoo.rows(40)
    with warnings.catch_warnings(action="ignore"):
        model = torch.ao.quantization.quantize_dynamic(zoo.mlp())
        wanted = np.concatenate([zoo.scores_of(model, row[None]) for row in x])
        np.testing.assert_array_equal(network_of(model, x).forward(x)[1], wanted)
