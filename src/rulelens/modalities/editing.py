"""What an audit or a repair asks of a kind of data. The defaults are those of a plain array."""

import math
import sys
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from rulelens.data.samples import Samples
from rulelens.data.tables.columns import is_nameless, rare_name
from rulelens.errors import DataError, OptionError
from rulelens.features.activations import Activations
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.space import FeatureSpace
from rulelens.modalities.columns import ColumnEdit, Variable
from rulelens.modalities.edits import Candidate, Edit, Mark
from rulelens.models.layout import arrange
from rulelens.rules.ruleset import RuleSet


class Editor:
    """An audit tries marks, which a sample has or lacks, and columns, which take other values."""

    has_columns: ClassVar[bool] = True
    """Without any, cues are sought in the rules on the network's own units, even after tracing."""
    tunes: ClassVar[bool] = True
    """Whether a repair can fine-tune a model on its samples. If not, it gives the edited ones."""
    noun: ClassVar[str] = "mark"
    scope: ClassVar[str] = ""
    """How marks were `{tried}`, which are `{listed}`, and what that cannot show."""
    examples: ClassVar[int] = 1
    """The samples that are shown for each edit of a mark."""
    most_samples: ClassVar[int] = sys.maxsize

    def largest_trial(self) -> int:
        """The most samples that one edit is tried on."""
        return sys.maxsize

    def sources(self) -> Mapping[int, int]:
        """For each column that says whether a text has a word, the column of that text."""
        return {}

    def derived(self, index: int) -> tuple[int, ...]:
        return tuple(at for at, source in self.sources().items() if source == index)

    def candidates(self, rules: RuleSet, activations: Activations) -> list[Candidate]:
        return []

    def evidence(self, rules: RuleSet, activations: Activations) -> list[Mark] | None:
        """The marks to hold against the labels. None leaves that to the rules' conditions."""
        return None

    def tries_evidence(self, space: FeatureSpace) -> bool:
        """Whether what the rules test can be taken out of a sample, and held against the labels."""
        return space.movable

    def variables(self, rules: RuleSet, activations: Activations) -> list[Variable]:
        """Every column, whether or not a rule tests it."""
        if not self.has_columns:
            return []
        if not activations.extractor.space.on_input:
            raise DataError(
                "An audit speaks of columns, regions or phrases, but these rules test hidden "
                "features of neither an image nor a text. Trace them first, or extract them with a "
                "vocabulary."
            )
        rules = activations.extractor.space.with_untested(rules, activations)
        features = enumerate(map(rules.feature, range(rules.n_features)))
        return [Variable(at, feature, activations, self.vetted(at)) for at, feature in features]

    def names(self, extractor: FeatureExtractor) -> list[str]:
        return [f"feature {at}" for at in range(math.prod(extractor.wiring.input_shape))]

    def values(self, index: int, cells: np.ndarray) -> np.ndarray:
        """What a column may be changed to, in order. A gap counts only beside a single value."""
        values = self.known_values(index, cells[~np.isnan(cells)])
        return np.r_[values, np.nan] if len(values) == 1 and np.isnan(cells).any() else values

    def known_values(self, index: int, present: np.ndarray) -> np.ndarray:
        return np.unique(present)

    def vetted(self, index: int) -> bool:
        """Whether a column lists only categories that many samples share."""
        return False

    def named(self, cue: Any, extractor: FeatureExtractor) -> tuple[str, Edit]:
        """A cue as a user gives it, in words and as an edit."""
        names = self.names(extractor)
        index = names.index(cue) if isinstance(cue, str) and cue in names else cue
        if isinstance(index, int | np.integer) and 0 <= index < len(names):
            return names[index], ColumnEdit(
                int(index), names[index], len(names), self.derived(int(index))
            )
        raise OptionError(
            f"There is no column {cue!r}. Give its name or its index; a phrase needs a vocabulary."
        )

    def carried(self, edit: Edit, extractor: FeatureExtractor) -> Edit | None:
        """Any model's edit for these samples. None if they have no such part."""
        if not isinstance(edit, ColumnEdit):
            return None
        names = self.names(extractor)
        name = next((own for own in names if rare_name(own) == edit.name), edit.name)
        if is_nameless(names) or is_nameless([name]):
            return edit if len(names) == edit.among else None
        return ColumnEdit(names.index(name), name, len(names)) if name in names else None

    def decoded(self, batch: np.ndarray, given: Samples) -> Any:
        """Edited samples in the layout and units of those that were given."""
        if given.dtype == np.uint8 and batch.dtype != np.uint8:
            batch = np.round(255 * batch).astype(np.uint8)
        shape = given.shape[1:]
        return batch.reshape(-1, *shape) if batch.ndim == 2 else arrange(batch, shape)
