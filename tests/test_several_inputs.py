"""Models that take an image beside a table, several tables, or an input for each column."""

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import rulelens
from rulelens.errors import DataError, ModelError


def patients(count=300, seed=0):
    """`clinic` says whether the image has a spot, and no model reads it."""
    rng = np.random.default_rng(seed)
    spotted = rng.random(count) < 0.6
    images = rng.uniform(0, 0.3, (count, 1, 12, 12)).astype(np.float32)
    images[spotted, :, :4, :4] += 0.6
    table = {"age": rng.integers(20, 90, count), "weight": rng.normal(75, 9, count).round(1)}
    return images, pd.DataFrame(table | {"clinic": spotted * 1.0})


class Fusion(nn.Module):
    """Says yes where the top left is bright, and the age is 50 or more."""

    def __init__(self):
        super().__init__()
        self.pool, self.head = nn.AvgPool2d(4), nn.Linear(2, 2)
        self.head.weight.data = torch.tensor([[0.0, 0], [4, 4]])
        self.head.bias.data = torch.tensor([0.0, -6])

    def forward(self, photo, patient):
        spot = torch.sigmoid(40 * (self.pool(photo)[:, 0, 0, :1] - 0.45))
        return self.head(torch.cat([spot, torch.sigmoid(4 * (patient[:, :1] - 49.5))], 1))


def answers(images, table):
    return Fusion()(torch.tensor(images), torch.tensor(table.to_numpy("f"))).argmax(1).numpy()


def titles(found):
    return {found.rules.feature(at).title for at in found.rules.tested}


@pytest.fixture(scope="module")
def found():
    images, table = patients()
    return rulelens.extract(Fusion(), {"photo": images, "patient": table}, max_rules=3)


def test_one_rule_names_the_cause_in_each_input(found):
    (yes,) = (found.rules.describe(rule) for rule in found.rules if rule.label == 1)
    assert "age >= 50" in yes and "top left" in yes
    assert not titles(found) & {"clinic", "weight"}
    images, table = patients(seed=1)
    table["clinic"] = 1 - table["clinic"]
    np.testing.assert_array_equal(found.predict((images, table)), answers(images, table))


def test_saved_rules_run_with_and_without_the_model(found, tmp_path):
    images, table = patients(100, seed=1)
    found.save(tmp_path / "rules.json")
    alone = rulelens.load(tmp_path).predict({"patient": table[["age"]], "photo": images})
    np.testing.assert_array_equal(alone, answers(images, table))
    again = rulelens.load(tmp_path, Fusion())
    assert again.evaluate((images, table)).fidelity == 1
    assert again.explain((images[0], table.iloc[0])).prediction == alone[0]


def test_the_audit_and_the_report_cover_both_inputs(found, tmp_path):
    audit = found.audit()
    assert audit.effects["age"] > 0.2 and not audit.effects["clinic"]
    assert any(cue.text.startswith("photo: ") and "top left" in cue.text for cue in audit.cues)
    found.report(tmp_path / "report.html", patients(60, seed=1), audit=audit)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<img" in page and "age &gt;= 50" in page


def test_a_repair_gives_edited_samples_of_every_input(found):
    images, table = patients(60)
    age = next(cue for cue in found.audit((images, table)).cues if cue.text == "age")
    inputs = {"photo": images, "patient": table}
    added = rulelens.repair(Fusion(), inputs, answers(images, table), [age])
    photos, rows = added.inputs.values()
    assert len(added) == 120 and (rows.age[:60].to_numpy() != rows.age[60:].to_numpy()).all()
    np.testing.assert_array_equal(photos, np.concatenate([images, images]))


def test_two_images_are_told_apart():
    left, right = patients()[0], patients(seed=1)[0]
    model = lambda pair: (pair["right"][:, 0, :4, :4].mean((1, 2)) > 0.45) * 1  # noqa: E731
    found = rulelens.describe(model, {"left": left, "right": right}, size=1)
    assert "right: " in str(found.rules) and "left: " not in str(found.rules)
    assert found.scores.fidelity == 1


def test_a_signal_keeps_its_own_words():
    rng, table = np.random.default_rng(0), patients()[1]
    beats = rng.normal(0, 0.1, (300, 2, 32)) + rng.uniform(0, 2, (300, 2, 1))

    def model(beats, table):
        return (beats[:, 1].mean(1) > 0.8) & (table["age"] >= 50).to_numpy()

    found = rulelens.extract(model, (beats, table), channel_names=["lead I", "lead II"])
    yes = found.rules.describe(next(rule for rule in found.rules if rule.label == 1))
    assert "age >= 50" in yes and "lead II" in yes
    row = model(beats, table).argmax()
    assert "lead II" in str(found.explain((beats[row], table.iloc[row])))


def test_tables_alone_are_like_one_table():
    table = patients()[1].assign(ward=np.resize(["north", "south", "east"], 300))

    def model(age, rest):
        return (age >= 50) & (rest["ward"] == "south").to_numpy()

    inputs = {"age": table["age"], "rest": table[["weight", "ward"]]}
    found = rulelens.extract(model, inputs)
    assert titles(found) == {"age", "ward"} and found.scores.fidelity == 1
    young = {"age": 30, "rest": {"weight": 70.0, "ward": "south"}}
    assert found.counterfactual(young).changes == {"age": 50}


def test_a_hidden_cut_is_proved_with_all_inputs():
    images, table = patients()
    found = rulelens.extract(Fusion(), (images, table), cut="head")
    assert found.rules.n_features == 2
    np.testing.assert_array_equal(found.predict((images, table)), answers(images, table))


def test_onnx_takes_several_inputs(tmp_path):
    images, table = patients(40)
    example, names = (torch.tensor(images), torch.tensor(table.to_numpy("f"))), ["photo", "patient"]
    with pytest.warns(DeprecationWarning):
        torch.onnx.export(
            Fusion(), example, tmp_path / "m.onnx", input_names=names, dynamo=False,
            dynamic_axes={name: {0: "n"} for name in names},
        )  # fmt: skip
    assert _classes(tmp_path / "m.onnx", {"patient": table, "photo": images}) == [
        *answers(images, table)
    ]
    with pytest.raises(ModelError, match="takes 'photo', 'patient', but was given 'a', 'b'"):
        _classes(tmp_path / "m.onnx", {"a": table, "b": images})


def test_keras_takes_several_inputs():
    import keras

    keras.utils.set_random_seed(0)
    photo, patient = keras.Input((1, 12, 12), name="photo"), keras.Input((3,), name="patient")
    both = keras.layers.Concatenate()([keras.layers.Flatten()(photo), patient])
    model = keras.Model([photo, patient], keras.layers.Dense(5, activation="softmax")(both))
    images, table = patients(40)
    table -= table.mean()
    wanted = model([images, table.to_numpy("f")]).argmax(1).tolist()
    assert _classes(model, {"patient": table, "photo": images}) == [*wanted]


@pytest.mark.parametrize(
    "item",
    [
        None,
        lambda photo, row, y: (photo, row, y),
        lambda photo, row, y: ((photo, row), y),
        lambda photo, row, y: ({"patient": row, "photo": photo}, y),
        lambda photo, row, y: {"id": 7, "photo": photo, "patient": row, "label": y},
    ],
)
def test_a_shuffling_loader_brings_both_inputs_and_the_labels(found, item):
    images, table = patients(40, seed=1)
    wanted = answers(images, table)
    rows = TensorDataset(*map(torch.tensor, (images, table.to_numpy("f"), wanted)))
    loader = DataLoader([item(*row) for row in rows] if item else rows, 16, shuffle=True)
    assert _classes(Fusion(), loader) == [*wanted]
    assert found.evaluate(loader).accuracy == 1


def test_a_loaders_other_keys_go_to_a_model_that_takes_them():
    class Named(Fusion):
        def forward(self, image, patient):
            return super().forward(image, patient)

    images, table = patients(40)
    pairs = zip(images, table.to_numpy("f"), strict=True)
    rows = [{"image": image, "weight": 0.5, "patient": row} for image, row in pairs]
    assert _classes(Named(), DataLoader(rows, 16)) == [*answers(images, table)]


def test_a_list_of_unlike_arrays_is_several_inputs():
    images, table = patients(40)
    assert _classes(Fusion(), [images, table]) == [*answers(images, table)]


def notes(count=300, seed=0):
    rng = np.random.default_rng(seed)
    words = ["came", "in", "today", "with", "mild", "cough", "fever", "slept", "well", "tired"]
    return [" ".join(rng.choice(words, 6)) for _ in range(count)]


@pytest.mark.parametrize("holder", [list, pd.Series])
def test_one_rule_tests_a_word_and_a_column(holder, tmp_path):
    def model(note, patient):
        assert type(note) is holder
        return np.array(["fever" in own for own in note]) & (patient["age"] >= 50).to_numpy()

    found = rulelens.extract(model, {"note": holder(notes()), "patient": patients()[1]})
    (yes,) = (found.rules.describe(rule) for rule in found.rules if rule.label == 1)
    assert "fever" in yes and "age >= 50" in yes and yes.count("AND") == 1
    found.save(tmp_path / "rules.json")
    assert not any(note in (tmp_path / "rules.json").read_text() for note in notes())
    new = {"note": holder(notes(80, seed=1)), "patient": patients(80, seed=1)[1]}
    np.testing.assert_array_equal(rulelens.load(tmp_path).predict(new), model(**new))
    assert rulelens.load(tmp_path, model).evaluate(new).fidelity == 1


def test_a_network_reads_texts_through_their_transformer():
    def encode(texts):
        return np.array([[100.0 * ("fever" in text.split())] for text in texts])

    found = rulelens.extract(
        Fusion(), {"photo": patients()[0], "patient": notes()}, transformer={"patient": encode}
    )
    yes = found.rules.describe(next(rule for rule in found.rules if rule.label == 1))
    assert 'patient has "fever"' in yes and "left" in yes
    photos, texts = patients(80, seed=1)[0], notes(80, seed=1)
    wanted = answers(photos, pd.DataFrame(encode(texts)))
    np.testing.assert_array_equal(found.predict({"photo": photos, "patient": texts}), wanted)


@pytest.mark.parametrize("by_name", [False, True])
def test_a_nearly_empty_columns_name_is_kept_only_if_the_model_needs_it(by_name, tmp_path):
    table = patients()[1].assign(sees_dr_okafor=np.arange(300) == 7)

    def model(dose, patient):
        extra = patient["sees_dr_okafor"] if by_name else patient.iloc[:, 3]
        return (dose > 0.3) & (patient["age"] + extra >= 50).to_numpy()

    inputs = {"dose": np.random.default_rng(1).random(300), "patient": table}
    rulelens.extract(model, inputs).save(tmp_path / "rules.json")
    assert ("okafor" in (tmp_path / "rules.json").read_text()) == by_name
    assert rulelens.load(tmp_path, model).evaluate(inputs).fidelity > 0.97


def _classes(model, inputs):
    from rulelens.extraction.opening import open_model
    from rulelens.modalities.setup import Setup

    opened = open_model(model, inputs, Setup())
    return [*opened.extractor.network.forward(opened.samples[:])[1].argmax(1)]


def test_onnx_with_an_input_for_each_column_takes_the_table(tmp_path):
    from skl2onnx import to_onnx
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder
    from sklearn.tree import DecisionTreeClassifier

    table = patients()[1].astype("f").assign(ward=np.resize(["north", "south", "east"], 300))
    labels = np.where((table.age >= 50) & (table.ward == "south"), "call", "wait")
    encoder = make_column_transformer((OneHotEncoder(), ["ward"]), remainder="passthrough")
    pipeline = make_pipeline(encoder, DecisionTreeClassifier()).fit(table, labels)
    path = tmp_path / "model.onnx"
    path.write_bytes(to_onnx(pipeline, table[:1]).SerializeToString())
    found = rulelens.extract(path, table[table.columns[::-1]])
    assert "IF ward is south AND age >= 50 THEN call" in str(found.rules)
    found.save(tmp_path / "rules.json")
    assert rulelens.load(tmp_path, path).evaluate(table, labels).accuracy == 1
    with pytest.raises(ModelError, match="no column for 'weight'"):
        rulelens.extract(path, table.drop(columns="weight"))


def test_image_files_are_paired_with_the_rows_that_name_them(tmp_path):
    (tmp_path / "photos").mkdir()
    for shade in (10, 200, 30):
        Image.new("L", (8, 8), shade).save(tmp_path / "photos" / f"p{shade}.png")
    rows = pd.DataFrame({"id": ["p30", "p10", "p99", "p200"], "shade": [30, 10, 99, 200]})
    rows.assign(y=list("abcd")).to_csv(tmp_path / "rows.csv", index=False)
    source = f"photo={tmp_path / 'photos'},patient={tmp_path / 'rows.csv'}"
    data = rulelens.read(source, label="y")
    photos, table = data.inputs.parts.values()
    assert list(table) == ["shade"] and list(data.labels) == list("bad")
    np.testing.assert_allclose(photos[:][:, 0, 0, 0] * 255, table.shade, atol=0.01)
    rows[["shade"]][:3].to_csv(tmp_path / "rows.csv", index=False)
    with pytest.raises(DataError, match="needs a column that names each file"):
        rulelens.read(source)


def test_faults_name_the_input_or_the_remedy(found):
    images, table = patients(60)
    with pytest.raises(ModelError, match=r"needs the input 'patient'.*tuple or a dict"):
        rulelens.extract(Fusion(), images)
    with pytest.raises(DataError, match="'input 1' has 60, 'input 2' has 59"):
        rulelens.extract(Fusion(), (images, table[1:]))
    with pytest.raises(DataError, match="for several inputs: 'photo', 'patient'"):
        found.predict(images)
    with pytest.raises(DataError, match=r"In the input 'photo'.*largest value"):
        found.predict((255 * images, table))
