import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def table():
    """Columns in very different units. The class is 'high' when the first exceeds 5,000."""
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(400, 3)) * [1000, 0.001, 1] + [5000, 0, 0]).astype(np.float32)
    return x, np.where(x[:, 0] > 5000, "high", "low")


@pytest.fixture(scope="session")
def bars():
    """Byte images, channels last, with a bright bar that lies (0) or stands (1)."""
    rng = np.random.default_rng(0)
    x = rng.integers(60, size=(160, 20, 20, 3), dtype=np.uint8)
    y = np.arange(160) % 2
    for image, stands, at in zip(x, y, rng.integers(5, 13, 160), strict=True):
        (image.transpose(1, 0, 2) if stands else image)[at : at + 2] = 255
    return x, y


@pytest.fixture(scope="session")
def reviews():
    """One adjective among filler words decides the class."""
    rng = np.random.default_rng(0)
    filler = ["the", "film", "plot", "is", "a", "very", "story", "and"]
    labels = ["neg", "pos"] * 100
    texts = []
    for label in labels:
        words = rng.choice(filler, 6).tolist()
        words[rng.integers(6)] = rng.choice(["dull", "bad"] if label == "neg" else ["fine", "good"])
        texts.append(" ".join(words).capitalize() + ".")
    return texts, labels


@pytest.fixture(scope="session")
def loans():
    """A loan is refused to those in the south, and to anyone who gives no income."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "region": rng.choice(["north", "south", "west"], 400),
            "income": np.where(rng.random(400) < 0.2, np.nan, rng.normal(40_000, 9_000, 400)),
            "owner": rng.random(400) < 0.5,
        }
    )
    return frame, np.where((frame.region == "south") | frame.income.isna(), "refused", "granted")
