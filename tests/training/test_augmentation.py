import numpy as np
import pytest

from rulelens.training.loop import _augment


def moved_dots(turn, width):
    """Where a dot 8 pixels right of the centre lands, as complex offsets from the centre."""
    images = np.zeros((600, 1, 41, width), np.float32)
    images[:, :, 19:22, width // 2 + 7 : width // 2 + 10] = 1
    _augment(images, turn, np.random.default_rng(0))
    places = (np.arange(width) - width // 2) + 1j * (np.arange(41)[:, None] - 20)
    dots = (images[:, 0] * places).sum((1, 2)) / images.sum((1, 2, 3))
    assert (dots[:300] == 8).all()
    return dots[300:]


def test_shift_moves_a_dot_a_little():
    distances = abs(moved_dots(False, 41) - 8)
    # The manual's sizes: a shift along each axis, and a stretch and a tilt at 8 pixels out.
    typical = np.linalg.norm([0.04 * 41, 0.04 * 41, 0.09 * 8, np.radians(9) * 8])
    assert np.sqrt(np.mean(distances**2)) == pytest.approx(typical, rel=0.15)


@pytest.mark.parametrize("width", [41, 61])
def test_turn_moves_a_dot_round_a_circle_even_in_a_wide_image(width):
    dots = moved_dots(True, width)
    assert abs(dots.mean()) < 1
    assert dots.real.std() == pytest.approx(dots.imag.std(), rel=0.15)
    assert abs(dots).mean() == pytest.approx(8, abs=1)
