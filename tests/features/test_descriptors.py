"""Each family on drawn images, where the truth is evident."""

import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageColor, ImageDraw
from scipy import ndimage

from rulelens.errors import DataError, RuleFileError
from rulelens.features.descriptors import planes
from rulelens.features.descriptors.catalogue import descriptor, descriptors_for
from rulelens.features.descriptors.frame import Frame
from rulelens.features.descriptors.measuring import Descriptors
from rulelens.features.descriptors.regions import EVERYWHERE
from rulelens.runtime.workers import Workers

WAYS = ("horizontal", "vertical", "rising", "falling")
SIDES = ("top", "bottom", "left", "right")


def drawn(*lines, discs=(), rings=(), size=(112, 112)):
    """White on black, with points given as (x, y) in hundredths of the height."""
    image, unit = Image.new("L", size), size[1] / 100
    pen = ImageDraw.Draw(image)
    for line in lines:
        pen.line([value * unit for value in line], 255, round(8 * unit), "curve")
    for box in discs:
        pen.ellipse([value * unit for value in box], 255)
    for box in rings:
        pen.ellipse([value * unit for value in box], None, 255, round(8 * unit))
    return np.asarray(image) / 255


def values(image, *keys):
    image = np.atleast_3d(image)
    frame = Frame(*image.shape[:2], (0.0,) * image.shape[2], (1.0,) * image.shape[2])
    return Descriptors(frame, keys).measure(image[None])[0]


def present(image, pattern, names):
    found = values(image, *map(pattern.format, names))
    return {name for name, value in zip(names, found, strict=True) if value}


def highest(key, images):
    return int(np.argmax([values(image, key)[0] for image in images]))


def everything(images):
    frame = Frame.of(images)
    return Descriptors(frame, tuple(one.key for one in descriptors_for(frame.channels)))


LINES = [(20, 50, 80, 50), (50, 20, 50, 80), (25, 75, 75, 25), (25, 25, 75, 75)]


@pytest.mark.parametrize("size", [(112, 112), (300, 200)])
@pytest.mark.parametrize(("way", "line"), list(zip(WAYS, LINES, strict=True)))
def test_a_stroke_has_its_own_direction_and_tone(way, line, size):
    image = drawn(line, size=size)
    assert present(image, "bright_{}_stroke", WAYS) == {way}
    assert present(1 - image, "dark_{}_stroke", WAYS) == {way}
    assert not present(image, "dark_{}_stroke", WAYS)
    assert not present(1 - image, "bright_{}_stroke", WAYS)


def test_a_stroke_has_a_place_and_a_length():
    short, long = drawn((35, 20, 65, 20)), drawn((15, 20, 85, 20))
    thirds = ("top_third", "middle_row", "bottom_third")
    assert present(long, "bright_horizontal_stroke_at_{}", thirds) == {"top_third"}
    assert highest("bright_horizontal_stroke", [short, long]) == 1


def test_edges_and_dots_are_not_strokes_or_lines():
    half = np.zeros((112, 112))
    half[:56] = 1
    for image in (half, drawn(discs=[(44, 44, 56, 56)]), drawn(discs=[(20, 20, 80, 80)])):
        assert not present(image, "bright_{}_stroke", WAYS)
        assert not present(image, "thin_{}_lines", ("bright", "dark"))


def test_edges_run_as_they_are_called():
    for index, way in enumerate(WAYS):
        assert highest(f"{way}_edges", [drawn(line) for line in LINES]) == index


def test_a_hair_is_a_thin_dark_line():
    image = np.full((224, 224), 0.7)
    image[40:42, 20:200] = image[48:50, 20:200] = 0.5
    assert present(image, "thin_{}_lines", ("bright", "dark")) == {"dark"}
    assert present(image, "thin_dark_lines_at_{}_half", ("upper", "lower")) == {"upper"}


def test_loops_are_closed_and_counted():
    nine = drawn((66, 30, 66, 88), rings=[(30, 12, 70, 54)])
    eight = drawn(rings=[(32, 12, 68, 52), (32, 48, 68, 88)])
    assert present(nine, "bright_loop_at_{}_half", ("upper", "lower")) == {"upper"}
    assert present(1 - nine[::-1], "dark_loop_at_{}_half", ("upper", "lower")) == {"lower"}
    assert [values(image, "bright_loop_count")[0] for image in (nine, eight)] == [0, 2]
    for image in (drawn((30, 20, 30, 80, 70, 80, 70, 20)), drawn(discs=[(20, 20, 80, 80)])):
        assert values(image, "bright_loop") == 0


@pytest.mark.parametrize(
    ("turns", "side", "way"),
    [(0, "top", "up"), (1, "left", "left"), (2, "bottom", "down"), (3, "right", "right")],
)
def test_a_cup_opens_the_way_that_its_tips_point(turns, side, way):
    cup = np.rot90(drawn((30, 20, 30, 75, 70, 75, 70, 20)), turns)
    assert present(cup, "bright_hollow_to_{}", SIDES) == {side}
    assert present(cup, "bright_tip_{}", ("up", "down", "left", "right")) == {way}


def test_a_ring_has_no_tip_or_hollow():
    ring = drawn(rings=[(20, 20, 80, 80)])
    assert values(ring, "bright_tip") == 0
    assert not present(ring, "bright_hollow_to_{}", SIDES)


def test_strokes_are_counted():
    bars = drawn(*[(20, y, 80, y) for y in (20, 50, 80)])
    keys = "bright_strokes_down_at_middle_column", "bright_strokes_across_at_middle_row"
    assert values(bars, *keys).tolist() == [3, 0]
    assert values(bars.T, *keys).tolist() == [0, 3]


def test_the_main_shape_is_measured_without_specks():
    image = np.ones((28, 28))
    image[8:22, 10:17] = image[4, 23] = 0.2
    found = values(image, *(f"dark_shape_{key}" for key in ("area", "height", "width", "slant")))
    np.testing.assert_allclose(found, [1 / 8, 1 / 2, 1 / 4, 0], atol=1e-6)
    disc, ring = drawn(discs=[(20, 20, 80, 80)]), drawn(rings=[(20, 20, 80, 80)])
    comb = drawn((20, 75, 80, 75), *[(x, 25, x, 75) for x in (24, 50, 76)])
    assert [values(one, "bright_shape_raggedness")[0] > 0 for one in (disc, ring, comb)] == [
        0,
        0,
        1,
    ]
    assert values(disc, "bright_shape_elongation") < 0.05
    assert values(drawn(LINES[2]), "bright_shape_elongation") > 0.9
    slants = [values(drawn(line), "bright_shape_slant")[0] for line in LINES[1:]]
    np.testing.assert_allclose(slants, [0, 1, -1], atol=0.1)


def test_levels_are_those_of_the_drawn_region():
    image = np.random.default_rng(0).random((28, 28))
    truths = {"brightness": np.mean, "darkest_spot": np.min, "brightest_spot": np.max}
    truths |= {"contrast": np.std, "channel_0_brightness": np.mean}
    for one in descriptors_for(1):
        if truth := truths.get(one.family.key):
            assert values(image, one.key) == pytest.approx(truth(image[one.mask(28, 28)]), abs=1e-5)


def test_regions_lie_where_their_words_say():
    for place in EVERYWHERE:
        row, column = np.argwhere(place.mask(45, 70)).mean(0) - (22, 34.5)
        words = set(re.findall(r"\w+", place.where))
        down = bool(words & {"bottom", "lower", "below"}) - bool(words & {"top", "upper", "above"})
        assert (np.sign(row), np.sign(column)) == (down, ("right" in words) - ("left" in words))


def test_textures_differ_by_scale():
    noise = np.random.default_rng(0).normal(size=(112, 112))
    blotchy, ramp = ndimage.gaussian_filter(noise, 4), np.indices(noise.shape)[0] - 56.0
    images = [0.5 + 0.1 * one / one.std() for one in (noise, blotchy, ramp, np.sign(ramp))]
    assert [highest(key, images) for key in ("fine_texture", "blotches")] == [0, 1]
    assert highest("strongest_edge", images[2:]) == 1
    assert values(images[3], "fine_texture", "blotches", "left_right_asymmetry").max() < 1e-6
    assert values(images[3], "top_less_bottom") == pytest.approx(-0.2, abs=0.01)
    assert values(images[3], "top_bottom_asymmetry") == pytest.approx(0.2, abs=0.01)
    lens = drawn(discs=[(-5, -5, 105, 105)])
    assert values(lens, "corners_less_border") < 0 < values(lens, "centre_less_border")


def filled_with(colour):
    return np.tile(ImageColor.getrgb(colour), (28, 28, 1)) / 255


def test_colours_have_their_usual_names():
    shades = {"brown": "saddlebrown", "beige": "tan", "orange": "darkorange"}
    names = ("pink", "purple", "white", "black", *shades)
    for name in names:
        assert present(filled_with(shades.get(name, name)), "{}_share", names) == {name}
    hues = ("red", "yellow", "green", "blue")
    for hue in hues:
        image = filled_with("grey")
        image[2:4, 2:4] = filled_with(hue)[0, 0]
        assert present(image, "{}ness", hues) == present(image, "{}_spot", hues) == {hue}
        assert highest("colourfulness", [image, filled_with(hue)]) == 1


def test_reducing_takes_the_mean_of_what_is_covered():
    plane = np.random.default_rng(0).random((15, 10, 2), np.float32)
    truth = plane.repeat(2, 0).repeat(2, 1).reshape(6, 5, 4, 5, 2).mean((1, 3))
    np.testing.assert_allclose(planes.resized(plane, 6, 4), truth, atol=1e-6)


@pytest.mark.parametrize("shape", [(28, 28, 1), (130, 170, 3), (5, 60, 2), (1, 1, 5)])
def test_a_value_depends_on_no_other_image_or_descriptor(shape):
    images = ndimage.uniform_filter(np.random.default_rng(0).random((19, *shape)), (1, 3, 3, 1))
    images[3] = 0
    known = everything(images)
    whole = known.measure(images)
    assert np.isfinite(whole).all()
    np.testing.assert_array_equal(known.measure(images[17:18]), whole[17:18])
    np.testing.assert_array_equal(known.measure(images[8:1:-1]), whole[8:1:-1])
    columns = list(range(len(known)))[::-37]
    some = Descriptors(known.frame, tuple(known.keys[at] for at in columns))
    np.testing.assert_array_equal(some.measure(images), whole[:, columns])
    assert known.measure(images[:0]).shape == (0, len(known))


def test_the_range_of_values_does_not_matter():
    raw = np.random.default_rng(0).integers(0, 256, (8, 20, 20, 3), np.uint8)
    normalised = (raw / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    for images in (raw, raw / 255, raw / 127.5 - 1, raw.astype(np.uint16) * 16, normalised):
        assert Frame.of(images).true_colour
        np.testing.assert_allclose(Frame.of(images).levels(images), raw / 255, atol=1e-6)
    bands = raw * np.array([1, 40, -0.01])
    assert not Frame.of(bands).true_colour
    assert np.ptp(Frame.of(bands).levels(bands), axis=(0, 1, 2)) == pytest.approx(1)


def test_only_what_can_be_judged_is_offered():
    def offered(images):
        return set(Descriptors.suiting(np.array([np.atleast_3d(one) for one in images])).keys)

    rng, lines = np.random.default_rng(0), [drawn(line) for line in LINES]
    telling = {"bright_tip", "dark_tip", "dark_shape_area", "blotches", "redness"}
    telling |= {"channel_1_brightness"}
    assert offered(lines) & telling == {"bright_tip"}
    assert offered([1 - line for line in lines]) & telling == {"dark_tip"}
    assert offered([np.dstack([line] * 3) for line in lines]) & telling == {"bright_tip"}
    moles = 0.7 - 0.3 * drawn(discs=[(25, 25, 75, 75)]) + rng.normal(0, 0.1, (9, 112, 112))
    assert offered(moles) & telling == {"dark_shape_area", "blotches"}
    assert offered(rng.random((9, 28, 28, 3))) & telling == {"blotches", "redness"}
    assert offered(rng.random((9, 28, 28, 6))) & telling == {"blotches", "channel_1_brightness"}


def test_threads_share_the_images_and_give_the_same_values(monkeypatch):
    monkeypatch.setattr("rulelens.features.descriptors.measuring.LEAST_FOR_A_THREAD", 1)
    images = np.random.default_rng(0).random((7, 30, 20, 3))
    known, parts, measured = Descriptors.suiting(images), [], Descriptors._measured
    alone = known.measure(images)
    monkeypatch.setattr(
        Descriptors, "_measured", lambda own, x: parts.append(len(x)) or measured(own, x)
    )
    with Workers(3).sharing(known) as crew:
        (shared,) = crew.stream(Descriptors.measure, [images])
    assert sorted(parts) == [2, 2, 3]
    assert np.array_equal(shared, alone)


def test_no_two_are_named_or_worded_alike():
    known = descriptors_for(3)
    assert len({one.key for one in known}) == len(known)
    assert all(re.fullmatch(r"[a-z][a-z0-9_]{,62}", one.key) for one in known)
    for threshold in (0.1, 9):
        for share in (0.1, 0.9):
            words = {one.words(above, threshold, share) for one in known for above in (True, False)}
            assert len(words) == 2 * len(known)
            assert not re.search(r"[{}]|  | ,", "".join(words))


@pytest.mark.parametrize(
    ("key", "test", "words"),
    [
        ("brightness", (True, 0.5, 0.8), "brighter than 8 images in 10"),
        ("brightness", (False, 0.5, 0.8), "darker than 2 images in 10"),
        ("brightness", (False, 0.5, 0.03), "darker than 97 images in 100"),
        ("brightness", (True, 0.5, 0.03), "brighter than 3 images in 100"),
        ("dark_loop", (False, 1, 0.6), "no closed dark loop"),
        ("dark_loop", (True, 9, 0.9), "a closed dark loop (larger than in 9 images in 10)"),
        ("dark_loop", (False, 9, 0.9), "no closed dark loop (or smaller than in 1 image in 10)"),
        ("dark_loop_count", (True, 1, 0.9), "at least two closed dark loops"),
        ("dark_loop_count", (False, 2.5, 0.9), "fewer than three closed dark loops"),
    ],
)
def test_thresholds_in_words(key, test, words):
    assert descriptor(key).words(*test) == words


def test_bad_input_is_refused():
    known = Descriptors.suiting(np.zeros((2, 9, 9, 1)))
    with pytest.raises(DataError, match=r"made for \(9, 9, 1\)"):
        known.measure(np.zeros((2, 9, 9, 3)))
    with pytest.raises(DataError, match="missing or infinite"):
        known.measure(np.full((2, 9, 9, 1), np.nan))
    with pytest.raises(DataError, match="no images"):
        Descriptors.suiting(np.zeros((0, 9, 9, 1)))
    for key in ("redness", "sparkle"):
        with pytest.raises(RuleFileError, match=key):
            Descriptors(known.frame, (key,))


def test_measuring_loads_no_framework():
    code = "import sys, rulelens.features.descriptors.measuring"
    code += "; print({'torch', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
