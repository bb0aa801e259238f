"""Concepts in images, on small networks whose reasons are known."""

import base64
import io
import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

import rulelens
from rulelens.data.images.geometry import Geometry
from rulelens.errors import DataError, ModelError, OptionError
from rulelens.extraction.opening import open_model
from rulelens.extraction.split import may_be_held_back
from rulelens.features.concepts.images import finding
from rulelens.features.concepts.images.grid import Grid, find_grid
from rulelens.features.concepts.images.space import ImageConcepts, Runs
from rulelens.modalities.setup import Setup
from rulelens.runtime.deadline import time_limit
from tests import zoo

SIDE, PATCH, WIDTH = 24, 4, 12
RED, GREEN = (0.95, 0.1, 0.1), (0.1, 0.9, 0.1)
NAMES = ["plain", "marked"]


def scenes(count=150, seed=0, side=SIDE):
    """Grey noise. A red square and a green one may each lie anywhere."""
    rng, size = np.random.default_rng(seed), side // 4
    images = rng.normal(0.5, 0.04, (count, side, side, 3)).astype(np.float32)
    has = rng.random((2, count)) < 0.4
    for colour, rows in zip((GREEN, RED), has[::-1], strict=True):
        for row in np.flatnonzero(rows):
            top, left = rng.integers(side - size, size=2)
            images[row, top : top + size, left : left + size] = colour
    return np.ascontiguousarray(images.transpose(0, 3, 1, 2)), *has


def redness(x):
    return (x[:, 0] - x[:, 1]).reshape(len(x), -1).max(1) > 0.6


def patch_colours(patch=PATCH):
    """Channel 0 finds red. The others are random mixtures of a patch's mean colour."""
    mixtures = torch.randn(WIDTH, 3, generator=torch.Generator().manual_seed(0))
    mixtures[0] = torch.tensor([3.0, -1.5, -1.5])
    layer = nn.Conv2d(3, WIDTH, patch, patch)
    layer.weight.data[:] = mixtures[..., None, None] / patch**2
    layer.bias.data[:] = -0.5 * mixtures.sum(1)
    return layer


def head():
    return zoo.linear([[0.0] * WIDTH, [10.0] + [0.0] * (WIDTH - 1)], [0.0, -6.0])


def cnn(patch=PATCH):
    layers = patch_colours(patch), nn.ReLU(), nn.AdaptiveMaxPool2d(1), nn.Flatten(), head()
    return nn.Sequential(*layers).eval()


class Transformer(nn.Module):
    """A class token and two registers come before the patches."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.embed, self.first = patch_colours(), nn.Parameter(torch.zeros(1, 3, WIDTH))
        self.attention = nn.MultiheadAttention(WIDTH, 2, batch_first=True)
        self.last, self.head = nn.ReLU(), head()

    def forward(self, x):
        patches = self.embed(x).flatten(2).transpose(1, 2)
        tokens = torch.cat([self.first.expand(x.shape[0], -1, -1), patches], 1)
        tokens = tokens + 0.05 * self.attention(tokens, tokens, tokens)[0]
        return self.head(self.last(tokens).amax(1))


def described(model, x, **options):
    options = {"features": "concepts", "method": "points", "size": 2, **options}
    return rulelens.describe(model, x, class_names=NAMES, **options)


def strongest(found):
    return max(found.rules, key=lambda rule: abs(rule.points)).conditions[0].feature


@pytest.fixture(scope="module")
def found():
    return described(cnn(), scenes()[0])


def test_the_page_tests_the_square_that_the_model_heeds(found):
    x, red, _ = scenes(100, seed=1)
    assert (zoo.classes_of(cnn(), x) == red).all()
    assert (found.predict(x) == red).mean() >= 0.97
    feature = found.rules.feature(index := strongest(found))
    assert feature.name == f"concept {index}"
    assert "red" in feature.title
    crops, without = found.extractor.modality.viewer.crops(index, feature, 5, found.kept)
    assert redness(np.array(crops).transpose(0, 3, 1, 2) / 255).tolist() == [True] * 5
    assert not redness(np.array(without).transpose(0, 3, 1, 2) / 255).any()


def test_putting_a_concept_in_and_taking_it_out_turn_the_answers(found):
    put, taken = found.rules.feature(strongest(found)).concept.effects
    assert (put.edit, taken.edit) == ("put in", "taken out")
    assert min(put.tried, taken.tried) >= 10
    assert put.turned == (0, put.tried)
    assert taken.turned[0] >= 0.8 * taken.tried
    assert f"Put into {put.tried} images, it turned {put.tried} to marked." in str(found)


def test_lines_say_what_an_image_has(found):
    assert {tuple(own.op for own in rule.conditions) for rule in found.rules} == {(">=",)}


def test_edits_refute_a_line_with_the_wrong_sign_unless_time_is_up(found):
    space, line = found.extractor.space, max(found.rules, key=lambda rule: abs(rule.points))
    wrong = replace(line, points=-line.points)
    assert space.refuted([line], found.observe(scenes()[0])) == set()
    assert space.refuted([wrong], found.observe(scenes()[0])) == {strongest(found)}
    with time_limit(0):
        assert space.refuted([wrong], found.observe(scenes()[0])) == set()


def test_a_refuted_concept_is_in_no_line_and_held_back_answers_shape_none(found, monkeypatch):
    def vectors(space, rules):
        tested = {own.feature for rule in rules for own in rule.conditions}
        return {at: space.dictionary.directions[at].vector for at in tested}

    def refuted(space, rules, *_):
        return {at for at, own in vectors(space, rules).items() if own in first}

    first, fitted, heeded = (
        [*vectors(found.extractor.space, found.rules).values()],
        [],
        finding.heeded,
    )
    monkeypatch.setattr(ImageConcepts, "refuted", refuted)
    monkeypatch.setattr(finding, "heeded", lambda *own: fitted.append(own[1]) or heeded(*own))
    page = described(cnn(), scenes()[0])
    assert page.rules.tested and not refuted(page.extractor.space, page.rules)
    seen = page.observe(scenes()[0])
    free = ~may_be_held_back(seen.checksums, page.record.options.seed)
    assert not free.all()
    assert np.allclose(fitted[0], seen.scores[free], atol=1e-4)


def test_a_colour_that_all_images_have_describes_no_concept():
    x, red, _ = scenes()
    plain = (abs(x - 0.5) < 0.3).all(1, keepdims=True)
    x = np.where(plain, x + np.float32([0, 0, 0.4])[:, None, None], x)
    page = described(cnn(), x)
    title = page.rules.feature(strongest(page)).title
    assert (page.predict(x) == red).mean() >= 0.95
    assert "red" in title and "blu" not in title


def test_a_concept_that_only_goes_with_the_class_is_shown_to_turn_nothing():
    from rulelens.features.concepts.images.editing import edited

    x, _, green = scenes()
    page = described(cnn(), x, concepts={"green": green})
    extractor = open_model(cnn(), x, Setup()).extractor_for(
        rulelens.extraction.request.Request(features="concepts", concepts={"green": green})
    )
    seen = rulelens.features.activations.Activations.of(extractor, x)
    trial = edited(extractor.space, 0, seen, "put in", 30)
    assert trial.worked.sum() >= 20
    assert (trial.trial.new == zoo.classes_of(cnn(), trial.images)).all()
    assert trial.trial.turned.mean() <= 0.2
    assert page.own_concepts.fidelity < 0.7 < page.scores.fidelity


def test_a_concept_is_lit_where_it_lies_in_a_new_image(found):
    image = np.full((3, SIDE, SIDE), 0.5, np.float32)
    image[:, 16:22, 2:8] = np.array(RED)[:, None, None]
    plain, lit = (
        axes.images[0].get_array() for axes in found.figures.where(image, strongest(found)).axes
    )
    unveiled = (plain == lit).all(2)
    assert unveiled[17:20, 4:8].all()
    assert not unveiled[:12].any()
    assert not unveiled[:, 14:].any()
    with pytest.raises(OptionError, match="concepts of the page"):
        found.figures.where(image, 99)


def test_all_survives_saving_and_renaming(found, tmp_path):
    x, index = scenes(40, seed=2)[0], strongest(found)
    found.renamed({index: "a <red> square"}).save(tmp_path / "rules.json")
    loaded = rulelens.load(tmp_path / "rules.json", cnn())
    assert np.array_equal(loaded.features(x), found.features(x))
    assert loaded.rules.feature(index).concept == found.rules.feature(index).concept
    assert re.search(r"a <red> square: (not )?among the \d+% with", str(loaded.rules))
    assert "points add up" in str(loaded.explain(x[0]))
    with pytest.raises(ModelError, match="needs the model"):
        rulelens.load(tmp_path / "rules.json").predict(x)


def test_the_report_shows_crops_only_where_examples_are_wanted(found, tmp_path):
    found.report(tmp_path / "with.html")
    found.report(tmp_path / "without.html", examples=False)
    shown, bare = ((tmp_path / f"{name}.html").read_text() for name in ("with", "without"))
    strips = re.findall(r'base64,([^"]+)" alt="Parts of images that show it"', shown)
    pixels = [np.asarray(Image.open(io.BytesIO(base64.b64decode(own)))) / 255 for own in strips]
    assert any(redness(own.transpose(2, 0, 1)[None]) for own in pixels)
    assert "Put into" in bare
    assert "data:image" not in bare + found._repr_html_()


def test_own_concepts_come_from_examples_a_function_or_a_column(tmp_path):
    x, red, green = scenes()
    others, has, _ = scenes(40, seed=3)
    coin = np.random.default_rng(0).random(len(x)) < 0.5
    given = {"shown": others[has], "measured": redness, "noted": green, "coin": coin}
    page = described(cnn(), x, concepts=given)
    areas = {own.name: own.auc for own in page.own_concepts.learned}
    assert min(areas["measured"], areas["noted"]) > 0.95
    # Examples are told from ordinary images, of which four in ten have a red square too.
    assert areas["shown"] > 0.75 > areas["coin"]
    assert page.own_concepts.fidelity >= 0.97
    assert "coin: poorly learned" in str(page)
    page.save(tmp_path / "rules.json")
    assert rulelens.load(tmp_path / "rules.json").own_concepts == page.own_concepts
    with pytest.raises(DataError, match="149 annotations for 150"):
        described(cnn(), x, concepts={"short": red[1:]})


def keras_cnn():
    import keras

    layers = keras.layers
    parts = layers.Conv2D(WIDTH, PATCH, PATCH, activation="relu"), layers.GlobalMaxPool2D()
    model = keras.Sequential([keras.Input((SIDE, SIDE, 3)), *parts, layers.Dense(2)])
    kernel, bias, weights, offsets = (own.detach().numpy() for own in cnn().parameters())
    model.set_weights([kernel.transpose(2, 3, 1, 0), bias, weights.T, offsets])
    return model


@pytest.mark.parametrize("kind", ["transformer", "onnx", "keras"])
def test_other_networks_give_the_same_concept(kind, tmp_path):
    x, (test, red, _) = scenes()[0], scenes(60, seed=1)
    model, grid = Transformer().eval(), Grid(6, 6, channels_last=True, skipped=3)
    if kind == "onnx":
        zoo.save_onnx(cnn(), x, model := tmp_path / "model.onnx")
        grid = Grid(6, 6, channels_last=False)
    elif kind == "keras":
        x, test = x.transpose(0, 2, 3, 1), test.transpose(0, 2, 3, 1)
        model, grid = keras_cnn(), Grid(6, 6, channels_last=True)
    page = described(model, x)
    assert page.extractor.space.grid == grid
    assert (page.predict(test) == red).mean() >= 0.95
    assert "red" in page.rules.feature(strongest(page)).title


def test_channels_that_could_be_a_grid_are_not_taken_for_one():
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 16, 8, 8), nn.Flatten(2), nn.AdaptiveAvgPool1d(1), nn.Flatten()
    x = scenes(8)[0]
    network = open_model(nn.Sequential(*layers, nn.Linear(16, 2)), x, Setup()).extractor.network
    tapped, grid = find_grid(network, Geometry(SIDE, SIDE, 3), x[:2])
    assert (tapped.wiring.cut, grid) == ("2", Grid(3, 3, channels_last=False))


def test_concepts_that_their_crops_do_not_bring_along_are_left_out():
    class Placed(nn.Module):
        """Its last vectors say only where they are."""

        def __init__(self):
            super().__init__()
            self.body = cnn()
            self.places = 30 * torch.randn(WIDTH, 6, 6, generator=torch.Generator().manual_seed(0))

        def forward(self, x):
            return self.body[2:](self.body[0](x) + self.places)

    with pytest.raises(ModelError, match="No concept was found"):
        described(Placed(), scenes(60)[0])


def test_photographs_get_concepts_from_folders_and_each_is_run_about_twice(tmp_path):
    x, red, _ = scenes(240, side=96)
    for row, image in enumerate(x):
        (folder := tmp_path / NAMES[int(red[row])]).mkdir(exist_ok=True)
        pixels = (255 * image.transpose(1, 2, 0)).astype(np.uint8)
        Image.fromarray(pixels).save(folder / f"{row}.bmp")
    model, runs = cnn(16), []
    model.register_forward_pre_hook(lambda _, given: runs.append(len(given[0])))
    page = rulelens.describe(model, tmp_path, class_names=NAMES, method="points", size=2)
    assert page.extractor.space.subject == "concepts"
    assert page.scores.fidelity > 0.9
    assert sum(runs) < 2.5 * len(x)


@pytest.mark.parametrize(("room", "again"), [(2**25, 0), (0, 10)])
def test_an_image_is_run_once_while_there_is_room_for_its_maps(found, room, again, monkeypatch):
    monkeypatch.setattr("rulelens.features.concepts.images.space.MOST_RECALLED", room)
    x, plain, network = scenes(10, seed=2)[0], found.extractor.space, found.extractor.network
    wanted, space = plain.maps(network, x), plain.recalling(Runs({b"": None}))
    space.maps(network, x)
    runs, tapped = [], type(network).tapped
    monkeypatch.setattr(
        type(network), "tapped", lambda *own: runs.append(len(own[1])) or tapped(*own)
    )
    assert np.allclose(space.maps(network, x[::-1]), wanted[::-1], atol=1e-5)
    assert sum(runs) == again


def test_a_model_without_patches_is_refused_or_gets_descriptors():
    x = scenes(40, side=96)[0]
    model = nn.Sequential(
        nn.AdaptiveAvgPool2d(1), nn.Flatten(), zoo.linear([[0, 0, 0], [99, -99, 0]])
    )
    with pytest.raises(ModelError, match="No layer of this model takes a vector"):
        described(model, x)
    with pytest.raises(ModelError, match="Layer '4' does not take"):
        described(cnn(), scenes(40)[0], cut="4")
    assert "descriptors" in described(model, x, features="auto").extractor.space.subject


def test_a_rare_concept_keeps_its_clearest_images_beside_the_fair_choice(found, monkeypatch):
    monkeypatch.setattr("rulelens.features.activations.MOST_BYTES", 1)
    x, red, _ = scenes(400, seed=4)
    x = np.concatenate([x[~red], x[red][:6]])
    kept, index = found.with_data(x).kept, strongest(found)
    assert redness(kept.samples).sum() < 4
    crops = found.extractor.modality.viewer.sightings(index, 3, kept).crops
    assert redness(np.array(crops).transpose(0, 3, 1, 2) / 255).tolist() == [True] * 3


def test_a_concept_that_hides_behind_a_line_is_shown_beside_the_page():
    x, red, green = scenes(500)
    x = x[(red == green) | (np.arange(len(x)) % 8 == 0)]
    page = described(cnn(), x, size=1)
    others = [at for at in page.rules.features if at not in page.rules.tested]
    assert any("green" in page.rules.feature(at).title for at in others)
    assert ", in no line" in str(page.renamed({others[0]: "other"}))
