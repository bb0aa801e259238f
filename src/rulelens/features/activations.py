"""Samples with what the network makes of them, and the questions that can be put to both."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rulelens.data.samples import Chosen, Samples, spread
from rulelens.extraction.seen import Marks
from rulelens.features.extractor import FeatureExtractor, Sight
from rulelens.features.patterns.locating import Patterns
from rulelens.features.patterns.responses import telling_rows
from rulelens.features.phrases.filters import Filters, varied_rows
from rulelens.features.phrases.winners import Winners, winning_spans
from rulelens.features.pixels.probe import BlockProbe
from rulelens.features.pixels.space import Pixels
from rulelens.models.answers import erratic, rejected
from rulelens.models.backend import INPUT
from rulelens.models.network import same_scores
from rulelens.models.probe import Probe
from rulelens.rules.scores import Observed

MOST_SAMPLES = 10_000
MOST_BYTES = 2**26
# Half precision rounds differently with the batch size, by a few percent of a small score.
RECHECKED, RECHECK_TOLERANCE = 8, 0.1


@dataclass(frozen=True)
class Activations:
    extractor: FeatureExtractor
    samples: Samples
    sight: Sight
    labels: np.ndarray | None = None
    names: tuple[str, ...] | None = None
    shuffled: bool = False
    """Whether its user may know the samples in another order, as from a shuffling loader."""

    def __len__(self) -> int:
        return len(self.samples)

    @cached_property
    def observed(self) -> Observed:
        return Observed(self.features, self.classes, self.labels)

    def inputs(self, rows: np.ndarray | slice) -> np.ndarray:
        return self.extractor.conform(self.samples[rows])

    def only(self, rows: np.ndarray, copy: bool = False) -> "Activations":
        """Some of the samples. Unless they are copied, they are read only when needed."""
        sight = self.sight
        features = sight.features[rows]
        hidden = features if sight.hidden is sight.features else sight.hidden[rows]
        marks = Marks(sight.marks.checksums[rows], sight.marks.sizes[rows])
        return Activations(
            self.extractor,
            np.asarray(self.samples[rows]) if copy else Chosen(self.samples, rows),
            Sight(features, sight.scores[rows], marks, hidden),
            None if self.labels is None else self.labels[rows],
            self.names and tuple(self.names[row] for row in rows),
        )

    def bounded(self) -> "Activations":
        """A fair choice that is small enough to keep, and safe from changes to the user's array."""
        source = self.samples.source if isinstance(self.samples, Chosen) else self.samples
        in_memory = isinstance(source, np.ndarray)
        size = max(self.features[0].nbytes, self.samples[:1].nbytes if in_memory else 0)
        most = min(MOST_SAMPLES, max(64, MOST_BYTES // size))
        return self.only(_fair_choice(self.observed.classes, most), copy=in_memory)

    def through(self, extractor: FeatureExtractor) -> "Activations":
        """The same samples through a lens that differs only in its view."""
        view = extractor.view
        parts = [view.of(batch) for batch in extractor.batches(self.samples)] if view else []
        features = np.concatenate(parts) if view else self.hidden
        return replace(self, extractor=extractor, sight=replace(self.sight, features=features))

    def require_same_answers(self) -> None:
        """A model that broke down while it was being asked must not leave rules behind."""
        rows = spread(len(self), RECHECKED)
        scores = self.extractor.network.forward(self.inputs(rows))[1]
        if not same_scores(scores, self.scores[rows], RECHECK_TOLERANCE):
            fault = "NaN or infinity" if rejected(scores).any() else "other scores"
            raise erratic(f"now gives {fault} for samples that it answered before")

    def count_distinct(self, rows: np.ndarray) -> int:
        """Copies of one sample count once."""
        return len(np.unique(self.checksums[rows]))

    def probe(self, seed: int = 0) -> Probe | BlockProbe:
        """Moves the features that rules test. A phrase list has no such probe."""
        network, view = self.extractor.network, self.extractor.view
        if view:
            network = network.cut_at(INPUT, network.wiring.input_shape)
        if isinstance(view, Pixels) and (view.block > 1 or view.normalisation):
            return BlockProbe(network, view, self.features, self.inputs)
        return Probe(network, self.features, self.scores, seed)

    @cached_property
    def usable(self) -> np.ndarray:
        """The features that the network responds to."""
        if self.extractor.words and self.extractor.view:
            return np.flatnonzero(np.ptp(self.features, axis=0))
        return np.flatnonzero(self.probe().responsive())

    @cached_property
    def patterns(self) -> Patterns:
        geometry = self.extractor.geometry
        assert geometry
        return Patterns(self.extractor.network, geometry, self.inputs(telling_rows(self.hidden)))

    @cached_property
    def filters(self) -> Filters:
        words = self.extractor.words
        assert words
        return Filters(self.extractor.network, words, self.inputs(varied_rows(self.hidden)))

    def winners(self, features: list[int]) -> Winners:
        """Where these features peak in each text. One pass locates all that a convolution gives."""
        texts, hidden, spans = self._texts, self.hidden, self._spans
        if missing := [feature for feature in features if feature not in spans]:
            free = (
                []
                if spans or hidden.size > MOST_BYTES
                else filter(self.filters.cheap, range(hidden.shape[1]))
            )
            spans.update(winning_spans(self.filters, texts, hidden, sorted({*missing, *free})))
        return Winners(self.filters.words, texts, hidden, spans, self._originals)

    @cached_property
    def _texts(self) -> np.ndarray:
        return self.inputs(slice(None))

    @cached_property
    def _originals(self) -> np.ndarray:
        return np.isin(np.arange(len(self)), self.firsts)

    @cached_property
    def _spans(self) -> dict[int, np.ndarray]:
        return {}


def _fair_choice(classes: np.ndarray, most: int) -> np.ndarray:
    """Random rows, with each class in its share but never left out."""
    rng = np.random.default_rng(0)
    turns = np.empty(len(classes))
    for rows in np.split(np.argsort(classes, kind="stable"), np.cumsum(np.bincount(classes))):
        turns[rows] = rng.permutation(len(rows)) / len(rows)
    return np.sort(np.argsort(turns, kind="stable")[:most])
