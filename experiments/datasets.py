"""The papers' data, read from the folder that RULELENS_DATA names."""

import gzip
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from experiments import vgg


@dataclass(frozen=True)
class Split:
    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray


@dataclass(frozen=True)
class Reviews:
    ids: np.ndarray
    """A row of token ids for each review, padded with 0."""
    labels: np.ndarray
    vocabulary: list[str]
    vectors: Path

    @staticmethod
    def of(texts: list[str], labels: np.ndarray, vectors: Path) -> "Reviews":
        """The corpus comes tokenised, with spaces between its tokens."""
        rows = [text.split() for text in texts]
        vocabulary = ["<pad>", *sorted({word for row in rows for word in row})]
        index = {word: at for at, word in enumerate(vocabulary)}
        ids = np.zeros((len(rows), max(map(len, rows))), np.int64)
        for slots, row in zip(ids, rows, strict=True):
            slots[: len(row)] = [index[word] for word in row]
        return Reviews(ids, labels, vocabulary, vectors)


@dataclass(frozen=True)
class RealData:
    folder: Path
    work: Path

    @cached_property
    def thyroid(self) -> Split:
        parts = []
        for name in ("train", "test"):
            table = np.loadtxt(self.folder / "thyroid" / f"ann-{name}.data", np.float32)
            parts += [table[:, :-1], table[:, -1].astype(int) - 1]
        return Split(*parts)

    @cached_property
    def mnist(self) -> Split:
        parts = []
        for name in ("train", "t10k"):
            pixels = self._idx(f"{name}-images-idx3", header=16).reshape(-1, 1, 28, 28)
            parts += [pixels / np.float32(255), self._idx(f"{name}-labels-idx1", header=8)]
        return Split(*parts)

    @cached_property
    def skin(self) -> Split:
        """Grey, as the mean of the three colours."""
        grey = [self._skin[f"x_{name}"].mean(3, np.float32) / 255 for name in ("train", "test")]
        return Split(
            grey[0][:, None], self._skin["y_train"], grey[1][:, None], self._skin["y_test"]
        )

    @cached_property
    def skin_vgg(self) -> Split:
        parts = []
        for name in ("train", "test"):
            file = self.work / f"vgg-{name}.npy"
            if not file.exists():
                draft = file.with_suffix(".draft.npy")
                np.save(draft, vgg.features(self._photographs(name)))
                draft.replace(file)
            parts += [np.load(file), self._skin[f"y_{name}"]]
        return Split(*parts)

    @cached_property
    def reviews(self) -> Reviews:
        texts, labels = [], []
        for label, ending in enumerate(("neg", "pos")):
            with (self.folder / "mr" / f"rt-polarity.{ending}").open(encoding="cp1252") as file:
                texts += file
            labels += [label] * (len(texts) - len(labels))
        return Reviews.of(texts, np.array(labels), self.folder / "mr" / "vectors.txt.gz")

    @cached_property
    def _skin(self) -> dict[str, np.ndarray]:
        with np.load(self.folder / "skin" / "skin_28_rgb.npz") as arrays:
            return dict(arrays)

    def _photographs(self, part: str) -> Iterator[np.ndarray]:
        with zipfile.ZipFile(self.folder / "skin" / f"{part}_224.zip") as archive:
            for name in self._skin[f"names_{part}"]:
                with archive.open(name) as file:
                    yield np.asarray(Image.open(file).convert("RGB"))

    def _idx(self, name: str, header: int) -> np.ndarray:
        with gzip.open(self.folder / "mnist" / f"{name}-ubyte.gz") as file:
            return np.frombuffer(file.read(), np.uint8)[header:]
