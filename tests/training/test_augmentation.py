import pytest
import torch

from rulelens.training.augmentation import augmented


def moved_dots(kind, width):
    """Where a dot 8 pixels right of the centre lands, as complex offsets from the centre."""
    images = torch.zeros(300, 1, 41, width)
    images[:, :, 19:22, width // 2 + 7 : width // 2 + 10] = 1
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        moved = augmented(images, kind)[:, 0]
    places = (torch.arange(width) - width // 2) + 1j * (torch.arange(41)[:, None] - 20)
    return ((moved * places).sum((1, 2)) / moved.sum((1, 2))).numpy()


def test_shift_moves_a_dot_a_little():
    distances = abs(moved_dots("shift", 41) - 8)
    assert distances.mean() > 1
    assert distances.max() < 6


@pytest.mark.parametrize("width", [41, 61])
def test_turn_moves_a_dot_round_a_circle_even_in_a_wide_image(width):
    dots = moved_dots("turn", width)
    assert abs(dots.mean()) < 1
    assert dots.real.std() == pytest.approx(dots.imag.std(), rel=0.15)
    assert abs(dots).mean() == pytest.approx(8, abs=1)
