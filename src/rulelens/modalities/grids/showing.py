"""What the pictures of signals and of volumes have in common."""

import base64
import io
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from rulelens.data.samples import spread
from rulelens.features.activations import Activations
from rulelens.features.measures.axes import Axes
from rulelens.features.measures.measure import Measure
from rulelens.features.measures.space import descriptor_of
from rulelens.features.space import FeatureSpace, Span
from rulelens.modalities.pictures import Bound, Picture
from rulelens.modalities.showing import CENTROID_SAMPLES, Example, Viewer, centroid_rows
from rulelens.rules.condition import Condition
from rulelens.rules.feature import Feature
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet

INK, PAPER = (24, 32, 48), (255, 255, 255)
COLOURS = 48


@dataclass(frozen=True)
class Look:
    """A descriptor that is tested. Only a threshold that is drawn or applied is given."""

    measure: Measure
    bound: Bound | None = None
    threshold: float = np.nan

    @property
    def aspect(self) -> str | tuple[float, ...]:
        """What of its part it measures, if that can be changed alone."""
        statistic = self.measure.statistic
        alone = statistic if statistic in ("level", "spread") else ""
        return self.measure.details if statistic == "power" else alone

    def holds(self, values: np.ndarray) -> np.ndarray:
        return (values >= self.threshold) == (self.bound == "lower")


class Drawing(Picture):
    """A picture with lines and letters, which shrinking and JPEG would blur."""

    labelled = True

    @cached_property
    def uri(self) -> str:
        from PIL import Image

        content = io.BytesIO()
        Image.fromarray(self.values).quantize(COLOURS, Image.Quantize.FASTOCTREE).save(
            content, "png"
        )
        return f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"


@dataclass(frozen=True)
class GridViewer(Viewer, ABC):
    axes: Axes

    sought, n_examples, draws = "a channel or place", 3, True

    @abstractmethod
    def drawn(self, samples: np.ndarray, looks: Sequence[Look], usual: np.ndarray) -> Picture:
        """The mean of one sample or more. `usual` are others. All are (sample, channel, *grid)."""

    @abstractmethod
    def tile(self, sample: np.ndarray, look: Look, usual: np.ndarray) -> np.ndarray:
        """A small picture of what one descriptor measures, with the rest veiled."""

    @abstractmethod
    def outline(self, measure: Measure) -> Picture:
        """White where the descriptor is measured."""

    def marked(
        self, sample: np.ndarray, place: Look, answer: str, activations: Activations
    ) -> Example:
        look = Look(place.measure, place.bound or "both", place.threshold)
        picture = self.drawn(self.axes.view(sample[None]), [look], self._usual(activations))
        return Example(answer, None, picture)

    def pictures(
        self, rules: RuleSet, shown: Sequence[Rule], activations: Activations, inputs: np.ndarray
    ) -> list[Picture]:
        # Even without dots, the rules say which channels and slices are worth showing.
        looks = self._looks(rules, shown or rules.rules, activations)
        looks = looks if shown else [Look(own.measure) for own in looks]
        usual = self._usual(activations)
        return [self.drawn(sample[None], looks, usual) for sample in self.axes.view(inputs)]

    def centroid(self, rules: RuleSet, rule: Rule, activations: Activations) -> Picture | None:
        if not len(rows := centroid_rows(rule, activations, self.axes.size)):
            return None
        # The extremes of single samples must not show on the scale of a mean.
        usual = self._usual(activations).mean(0, keepdims=True)
        looks = self._looks(rules, [rule], activations)
        return self.drawn(self.axes.view(activations.inputs(rows)), looks, usual)

    def region(self, space: FeatureSpace, index: int) -> Picture | None:
        measure = descriptor_of(space, index)
        return self.outline(measure) if measure else None

    def tiles(self, index: int, rows: np.ndarray, activations: Activations) -> list[np.ndarray]:
        space = activations.extractor.space
        feature = None if space.on_input else space.feature(index, activations)
        if (measure := descriptor_of(space, index, feature)) is None:
            return []
        # They share a scale, which is no wider than they need.
        samples = self.axes.view(activations.inputs(rows))
        return [self.tile(sample, Look(measure), samples) for sample in samples]

    def wording(self, feature: Feature, value: float, sample: Activations, span: Span) -> str:
        words = super().wording(feature, value, sample, span)
        where = self.axes.located(feature.part) if feature.part else ""
        return f"{words} (mostly{where})" if where else words

    def _contents(
        self, rules: RuleSet, rule: Rule, activations: Activations, rows: np.ndarray
    ) -> Iterable[dict[str, Any]]:
        pictures = self.pictures(rules, [rule], activations, activations.inputs(rows))
        return ({"picture": picture} for picture in pictures)

    def _looks(self, rules: RuleSet, shown: Sequence[Rule], activations: Activations) -> list[Look]:
        tests: dict[int, list[Condition]] = {}
        for test in (test for rule in shown for test in rule.conditions):
            tests.setdefault(test.feature, []).append(test)
        space = activations.extractor.space
        return [look for at, own in tests.items() if (look := _look(space, rules.feature(at), own))]

    def _usual(self, activations: Activations) -> np.ndarray:
        def some() -> np.ndarray:
            inputs = activations.inputs(spread(len(activations), CENTROID_SAMPLES))
            return self.axes.view(inputs).astype(np.float32)

        return activations.remembered(np.ndarray, some)


def _look(space: FeatureSpace, feature: Feature | None, tests: Sequence[Condition]) -> Look | None:
    if (measure := descriptor_of(space, tests[0].feature, feature)) is None:
        return None
    ops = {own.op for own in tests}
    bound: Bound = "both" if len(ops) > 1 else "upper" if "<" in ops else "lower"
    return Look(measure, bound, tests[0].threshold if space.on_input else np.nan)


@cache
def font(size: int) -> Any:
    """Matplotlib's, since it has the letters of far more languages than Pillow's own."""
    from pathlib import Path

    import matplotlib
    from PIL import ImageFont

    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)
