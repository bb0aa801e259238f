"""An audit of several inputs changes each column of a table, and the marks in each other input."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from rulelens.data.samples import Samples
from rulelens.errors import DataError, OptionError
from rulelens.features.activations import Activations
from rulelens.features.extractor import FeatureExtractor
from rulelens.modalities.columns import ColumnEdit, Variable
from rulelens.modalities.editing import Editor
from rulelens.modalities.edits import Candidate, Edit, Mark
from rulelens.modalities.several.packing import Input, stretches, unpacked
from rulelens.modalities.several.views import View, views_in
from rulelens.models.bundle import Convention
from rulelens.rules.ruleset import RuleSet


@dataclass(frozen=True, eq=False)
class InputMark(Mark):
    """A mark in one input."""

    view: View
    mark: Mark

    @property
    def leaves_seam(self) -> bool:  # type: ignore[override]
        return self.mark.leaves_seam

    @property
    def may_echo(self) -> bool:  # type: ignore[override]
        return self.mark.may_echo

    @property
    def kind(self) -> str:  # type: ignore[override]
        return self.mark.kind

    @property
    def text(self) -> str:
        return f"{self.view.input.name}: {self.mark.text}"

    def has(self, batch: np.ndarray) -> np.ndarray:
        return self.mark.has(self.view.batch(batch))

    def put(self, batch: np.ndarray, donors: np.ndarray, rng: Generator) -> np.ndarray:
        return self._edited(self.mark.put, rng, batch, donors)

    def take(self, batch: np.ndarray, donors: np.ndarray, rng: Generator) -> np.ndarray:
        return self._edited(self.mark.take, rng, batch, donors)

    def sham_put(
        self, batch: np.ndarray, donors: np.ndarray, likes: np.ndarray, rng: Generator
    ) -> np.ndarray:
        return self._edited(self.mark.sham_put, rng, batch, donors, likes)

    def sham_take(
        self, batch: np.ndarray, donors: np.ndarray, likes: np.ndarray, rng: Generator
    ) -> np.ndarray:
        return self._edited(self.mark.sham_take, rng, batch, donors, likes)

    def overlaps(self, other: Edit) -> bool:
        same = isinstance(other, InputMark) and other.view.at == self.view.at
        return same and self.mark.overlaps(other.mark)  # type: ignore[attr-defined]

    def place(self, sample: np.ndarray) -> Any:
        return self.view.at, self.mark.place(self.view.batch(sample[None])[0])

    def places(self, before: np.ndarray, after: np.ndarray) -> tuple[Any, Any]:
        first, second = self.mark.places(*self.view.batch(np.stack([before, after])))
        return (self.view.at, first), (self.view.at, second)

    def with_margin(self) -> Self:
        return replace(self, mark=self.mark.with_margin())

    def _edited(self, edit: Callable[..., Any], rng: Generator, *batches: np.ndarray) -> np.ndarray:
        changed, own = batches[0].copy(), edit(*map(self.view.batch, batches), rng)
        changed[:, self.view.span] = own.reshape(len(own), -1)
        return changed


class PackedColumn(Variable):
    @property
    def edit(self) -> ColumnEdit:
        return ColumnEdit(self.index, self.feature.name, self.activations.samples.shape[1])


@dataclass(frozen=True)
class SeveralEditor(Editor):
    inputs: tuple[Input, ...]
    convention: Convention

    tunes = False

    @property
    def scope(self) -> str:  # type: ignore[override]
        return " ".join(dict.fromkeys(own.scope for own in self._editors if own.scope))

    @property
    def noun(self) -> str:  # type: ignore[override]
        nouns = {own.noun for own in self._editors if own.scope}
        return nouns.pop() if len(nouns) == 1 else Editor.noun

    @property
    def most_samples(self) -> int:  # type: ignore[override]
        return min(own.most_samples for own in self._editors)

    def candidates(self, rules: RuleSet, activations: Activations) -> list[Candidate]:
        found = []
        for view, editor in zip(views_in(activations.extractor), self._editors, strict=True):
            if not view.input.is_table:
                marks = editor.candidates(view.rules(rules), view.activations(activations))
                found += [replace(one, edit=InputMark(view, one.edit)) for one in marks]
        return found

    def variables(self, rules: RuleSet, activations: Activations) -> list[Variable]:
        if not activations.extractor.space.on_input:
            raise DataError("An audit of several inputs needs rules on those. Leave out cut.")
        rules = activations.extractor.space.with_untested(rules, activations)
        columns = range(sum(own.size for own in self.inputs if own.is_table))
        return [PackedColumn(at, rules.feature(at), activations, self.vetted(at)) for at in columns]

    def names(self, extractor: FeatureExtractor) -> list[str]:
        tables = (own for own in self.inputs if own.is_table)
        return [name for own in tables for name in own.modality.editor.names(own.extractor())]

    def sources(self) -> Mapping[int, int]:
        spans = zip(self._editors, stretches([own.size for own in self.inputs]), strict=True)
        return {
            span.start + word: span.start + text
            for editor, span in spans
            for word, text in editor.sources().items()
        }

    def known_values(self, index: int, present: np.ndarray) -> np.ndarray:
        editor, at = self._owner(index)
        return editor.known_values(at, present)

    def vetted(self, index: int) -> bool:
        editor, at = self._owner(index)
        return editor.vetted(at)

    def named(self, cue: Any, extractor: FeatureExtractor) -> tuple[str, Edit]:
        names = self.names(extractor)
        cue = names[cue] if isinstance(cue, int) and 0 <= cue < len(names) else cue
        if not isinstance(cue, str) or cue not in names:
            raise OptionError(f"There is no column {cue!r}. For a mark, pass a cue of an audit.")
        return cue, ColumnEdit(names.index(cue), cue, extractor.wiring.input_shape[0])

    def carried(self, edit: Edit, extractor: FeatureExtractor) -> Edit | None:
        if isinstance(edit, InputMark):
            return edit if _layout(edit.view.inputs) == _layout(self.inputs) else None
        known = isinstance(edit, ColumnEdit) and edit.text in self.names(extractor)
        return self.named(edit.text, extractor)[1] if known else None

    def decoded(self, batch: np.ndarray, given: Samples) -> Any:
        """A tuple or a dict, as the samples were given."""
        found = {}
        for own, part in zip(self.inputs, unpacked(self.inputs, batch), strict=True):
            part = own.modality.editor.decoded(part, part)
            found[own.place] = own.name, own.as_given(part)
        parts = dict(found[place] for place in sorted(found))
        return parts if self.convention.named else tuple(parts.values())

    @property
    def _editors(self) -> list[Editor]:
        return [own.modality.editor for own in self.inputs]

    def _owner(self, index: int) -> tuple[Editor, int]:
        for own in self.inputs:
            if index < own.size:
                return own.modality.editor, index
            index -= own.size
        raise IndexError("there is no such column")


def _layout(inputs: Sequence[Input]) -> list[tuple[str, tuple[int, ...]]]:
    return [(own.name, own.wiring.input_shape) for own in inputs]
