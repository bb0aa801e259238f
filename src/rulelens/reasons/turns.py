"""The columns whose change alone gives a sample another class."""

from dataclasses import dataclass, replace

import numpy as np

from rulelens.features.activations import Activations
from rulelens.features.trials import Trial
from rulelens.modalities.columns import other_values
from rulelens.models.answers import classes_or_none
from rulelens.reasons.reason import Turn
from rulelens.rules.feature import Feature
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.wording import value_text

# One column's other values, and all the columns' together, that a row is tried with.
MOST_OF_A_COLUMN, MOST_TRIED = 256, 2048
NAMED_VALUES = 3


@dataclass(frozen=True)
class Alternatives:
    """The values that each column is tried with. They serve all samples that were read together."""

    rules: RuleSet
    """With every column described."""
    values: list[np.ndarray]

    @staticmethod
    def of(rules: RuleSet, sample: Activations, known: Activations | None) -> "Alternatives":
        extractor = sample.extractor
        rules = extractor.space.with_untested(rules, replace(known or sample, extractor=extractor))
        most = int(np.clip(MOST_TRIED // rules.n_features, 2, MOST_OF_A_COLUMN))
        categorical, found = extractor.space.categorical, []
        for index in range(rules.n_features):
            saved = [value for value, _ in rules.feature(index).distribution]
            cells = known.features[:, index] if known else np.array(saved, float)
            values = extractor.modality.editor.values(index, cells)
            if len(values) > (MOST_OF_A_COLUMN if index in categorical else most):
                values = values[np.linspace(0, len(values) - 1, most).round().astype(int)]
            found.append(np.union1d(values, cells[np.isnan(cells)]))
        return Alternatives(rules, found)

    def turns(self, sample: Activations) -> tuple[tuple[Turn, ...], tuple[str, ...]]:
        """The columns that turn the answer, and those with no other value to try."""
        row, extractor = sample.features[0], sample.extractor
        others = [other_values(row[[at]], values)[1] for at, values in enumerate(self.values)]
        places = np.repeat(np.arange(len(row)), list(map(len, others)))
        values = np.concatenate(others)
        moved = extractor.space.moved(sample, places, values)
        trial = Trial(np.full(len(places), sample.classes[0]), classes_or_none(moved))
        turns = []
        for index in np.unique(places[trial.turned]).tolist():
            feature, at = self.rules.feature(index), trial.turned & (places == index)
            label = int(np.bincount(trial.new[at]).argmax())
            change = _change_text(feature, row[index], values[at & (trial.new == label)])
            text = extractor.modality.viewer.wording(feature, float(row[index]), sample, None)
            turns.append(Turn(index, text, change, label, trial.rate(among=places == index)))
        untried = (self.rules.feature(at).title for at, own in enumerate(others) if not len(own))
        return tuple(sorted(turns, key=lambda turn: -turn.rate.share)), tuple(untried)


def _change_text(feature: Feature, own: float, values: np.ndarray) -> str:
    """Numbers are not named, since each is some other sample's."""
    if feature.categories or feature.flag:
        names = list(dict.fromkeys(value_text(feature, float(value)) for value in values))
        if names == [value_text(feature, own)]:  # Both are too rare to have a name.
            return "another value"
        more = len(names) - NAMED_VALUES
        return " or ".join(names[:NAMED_VALUES]) + f" or {more} more" * (more > 0)
    dated = feature.clock and feature.clock.kind == "date"
    words = ("a later date", "an earlier date") if dated else ("a higher value", "a lower value")
    kinds = zip((*words, "missing"), (values > own, values < own, np.isnan(values)), strict=True)
    return " or ".join(kind for kind, some in kinds if some.any()) or "a value"
