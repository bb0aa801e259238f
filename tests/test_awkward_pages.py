"""Pages for jobs that are ordinary, but easy to get wrong."""

import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import rulelens


@pytest.fixture
def folder(tmp_path):
    """Noisy pictures, of which every second is green."""
    pictures = np.random.default_rng(0).integers(0, 120, (80, 12, 16, 3), np.uint8)
    pictures[::2, ..., 1] += 120
    for at, picture in enumerate(pictures):
        Image.fromarray(picture).save(tmp_path / f"{at}.png")
    return tmp_path


@pytest.mark.parametrize(("axis", "shape"), [(1, None), (3, (12, 16, 3))])
def test_a_function_that_gives_labels_is_described_on_files_in_its_layout(folder, axis, shape):
    def model(images):
        return np.where(images.take(1, axis).mean((1, 2)) > 0.5, "green", "grey")

    page = rulelens.describe(model, folder, size=1, image_shape=shape)
    page.save(folder / "rules.json")
    loaded = rulelens.load(folder / "rules.json", model)
    assert np.array(page.class_names)[loaded.predict(folder)].tolist() == ["green", "grey"] * 40
    assert loaded.evaluate(folder).fidelity == 1
    assert "lawn: " in str(page.renamed({page.rules.tested[0]: "lawn"}).rules)


def towns(count, seed=0):
    rng = np.random.default_rng(seed)
    names = [f"town {at}" for at in range(30)]
    return pd.DataFrame({"town": rng.choice(names, count), "income": rng.uniform(0, 100, count)})


def bands(table):
    return np.digitize(table.income + 25 * table.town.str.endswith(("0", "5")), [30, 60, 90])


def test_a_class_that_no_scored_sample_has_is_said_to_be_unchecked():
    x = towns(800)
    page = rulelens.describe(lambda table: table.income > x.income.nlargest(9).min() - 1e-9, x)
    assert "check no other class" in str(page) and "no better" not in str(page)


def test_an_audit_does_not_tell_apart_categories_that_the_model_treats_alike():
    found = rulelens.extract(bands, towns(900), max_rules=8)
    ordinary = re.compile(r"town \d?[1-46-9]\b")
    for seed in (1, 2, 3):
        (cue,) = (cue for cue in found.audit(towns(300, seed)).cues if "town" in cue.text)
        assert cue.decisions > 0.1
        assert len({label for values, label in cue.values if ordinary.search(values)}) <= 1


def test_a_line_against_one_of_two_classes_is_compared_as_one_for_the_other():
    x, model = towns(900), lambda table: np.where(table.income > 30, "grant", "refuse")
    page = rulelens.describe(model, x, method="points", size=1)
    comparison = page.compare(rulelens.extract(model, x), towns(300, 1))
    (line,) = page.rules
    (fate,) = [fate for fate in comparison.rules if fate.fate == "stayed"]
    assert fate.outcome == page.class_names[line.label if line.points > 0 else 1 - line.label]
