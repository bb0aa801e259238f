import numpy as np
import pytest

from benchmarks.photos import craft, readers
from benchmarks.photos.tables import describe


def test_sobol_indices_of_a_sum_are_its_terms_shares_of_the_variance(monkeypatch):
    monkeypatch.setattr(craft, "DESIGNS", 1024)
    found = craft.importances(np.array([[1.0, 2, 5]]), np.eye(3), lambda x: x @ [3, -2, 0])
    assert found == pytest.approx([9 / 25, 16 / 25, 0], abs=0.01)


def test_an_image_gives_sixteen_enlarged_crops():
    image = np.tile(np.arange(224, dtype=np.float32), (1, 3, 224, 1))
    crops = craft.crops_of(image)
    assert crops.shape == (16, 3, 224, 224)
    assert crops[:5, 0, 0, [0, -1]].tolist() == [
        [0, 63],
        [51, 114],
        [102, 165],
        [153, 216],
        [0, 63],
    ]


def test_forward_selection_passes_over_a_copy_of_a_top_concept():
    values = np.random.default_rng(0).normal(size=(400, 3))[:, [0, 0, 1, 2]]
    logits = 4 * (values[:, 0] + values[:, 3])
    top, chosen = (
        np.mean(reader(values, logits, 2)[1](values) == (logits > 0))
        for reader in (readers.logistic, readers.selected)
    )
    assert top < 0.85 < 0.98 < chosen


def test_what_we_lose_is_bold_and_listed():
    facts = {"training": 9, "test": 9, "cropped": 2, "pass_seconds": 10, "machine": "", "limit": 5}
    ours = {"tool": "rulelens", "reader": "describe", "size": 4, "fidelity": 0.8, "seconds": 20}
    rival = {"tool": "CRAFT", "reader": "a tree", "size": 5, "fidelity": 0.9, "seconds": 30}
    text = describe({"rival": facts | rival, "ours": facts | ours}, None)
    assert "| rulelens, describe | 80.0 (4) | 20 | 2.0 |\n| CRAFT, a tree | **90.0** | 30 |" in text
    assert text.endswith("loses to:\n\n- CRAFT, a tree: fidelity at size 5")


@pytest.mark.slow
def test_quick_photos(capsys):
    from benchmarks.photos.__main__ import main

    main(["--quick"])
    assert "| rulelens, describe | 100.0" in capsys.readouterr().out
