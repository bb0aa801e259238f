"""Several inputs as one kind of data. It hands each question on to the kind of each input."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from rulelens.data.dataset import Dataset
from rulelens.data.reading import Wanted, as_dataset
from rulelens.data.samples import Samples, as_array
from rulelens.data.several import Inputs, are_several, joined, parts_of
from rulelens.errors import DataError, OptionError, RulelensError
from rulelens.features.activations import Activations
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.space import FeatureSpace
from rulelens.modalities.asking import FeatureRequest
from rulelens.modalities.base import Modality
from rulelens.modalities.setup import Setup
from rulelens.modalities.several.editing import SeveralEditor
from rulelens.modalities.several.packing import Bundler, Input, Packed, setup_for, unpacked
from rulelens.modalities.several.showing import SeveralViewer
from rulelens.modalities.several.space import Joined
from rulelens.modalities.several.tables import asked_beside
from rulelens.modalities.several.views import View, views_in, views_of
from rulelens.modalities.table.modality import Table
from rulelens.models.backend import INPUT, Backend
from rulelens.models.bundle import Convention
from rulelens.models.layout import Shape
from rulelens.models.network import Network, Wiring, filled
from rulelens.models.predictor import Prepared
from rulelens.rules.ruleset import RuleSet
from rulelens.runtime.workers import Workers

if TYPE_CHECKING:
    from rulelens.search.problem import Copier

WITNESSES = 8


@contextmanager
def about(name: str) -> Iterator[None]:
    """Says which input is at fault."""
    try:
        yield
    except RulelensError as error:
        raise type(error)(f"In the input {name!r}: {error}") from error


@dataclass(frozen=True)
class Several(Modality):
    inputs: tuple[Input, ...]
    convention: Convention

    has_gaps = True

    @property
    def wanted(self) -> Wanted:
        return Wanted(inputs={own.name: own.wanted for own in self.inputs})

    def dataset(self, inputs: Any) -> Dataset:
        given = as_dataset(inputs, replace(self.wanted, part="test"))
        if not are_several(given.inputs) and not isinstance(given.inputs, tuple | Mapping):
            names = ", ".join(repr(own.name) for own in self._in_order)
            raise DataError(f"These rules are for several inputs: {names}. Pass a tuple or a dict.")
        parts = given.inputs if isinstance(given.inputs, Inputs) else self._named(given.inputs)
        found = joined(parts, self._dataset_of)
        labels = found.labels if given.labels is None else given.labels
        return replace(found, labels=labels, names=given.names or found.names)

    def _dataset_of(self, name: str, part: Any) -> Dataset:
        own = self._input(name)
        return as_dataset(part, own.wanted) if own.texts else own.modality.dataset(part)

    def encode(
        self, extractor: FeatureExtractor, inputs: Any, needed: Collection[int] | None
    ) -> tuple[FeatureExtractor, Any]:
        given = self._named(inputs.parts if inputs.named else tuple(inputs.parts.values()))
        read, parts = [], []
        for view in views_of(self.inputs, extractor.space):
            own, part = view.input, given[view.input.name]
            tested = None if needed is None else {view.index(at) for at in needed} - {None}
            with about(own.name):
                if own.flat:
                    part = (np.array(part, object) if own.texts else as_array(part)).reshape(-1, 1)
                reader, samples = own.extractor().read(part, tested)  # type: ignore[arg-type]
                reader.conform(samples[:1])
            read.append(replace(own, modality=reader.modality))
            parts.append(samples)
        return replace(self, inputs=tuple(read)).installed(extractor), Packed(read, parts)

    def as_batch(self, sample: Any, wiring: Wiring) -> Any:
        if not isinstance(sample, tuple | list | Mapping):
            return sample
        parts = {}
        for name, part in self._named(sample).items():
            own = self._input(name)
            parts[name] = np.ravel(part) if own.flat else own.modality.as_batch(part, own.wiring)
        return parts

    def conform(self, batch: np.ndarray, extractor: FeatureExtractor) -> np.ndarray:
        for view in views_of(self.inputs, extractor.space):
            if not view.input.modality.has_gaps and not np.isfinite(batch[:, view.span]).all():
                raise DataError(
                    f"The input {view.input.name!r} holds NaN or infinity. Fill the gaps as in "
                    "training."
                )
        return batch

    def stable(self, batch: np.ndarray, wiring: Wiring) -> np.ndarray:
        parts = zip(self.inputs, unpacked(self.inputs, batch), strict=True)
        found = (own.modality.stable(part, own.wiring) for own, part in parts)
        return np.hstack([part.reshape(len(batch), -1) for part in found])

    def settings(self, wiring: Wiring) -> dict[str, Any]:
        found: dict[str, dict[str, Any]] = defaultdict(dict)
        for own in self.inputs:
            found["scaling"][own.name] = own.wiring.scaling
            for option, value in own.modality.settings(own.wiring).items():
                found[option][own.name] = value
        return dict(found)

    def equipped(self, model: Any, setup: Setup) -> Self:
        def equip(own: Input) -> Input:
            options = setup_for(setup, own.name, own.place, own.is_table, bool(own.texts))
            return replace(own, modality=own.modality.equipped(None, options))

        return replace(self, inputs=tuple(map(equip, self.inputs)))

    def adapted(self, backend: Backend, setup: Setup) -> Backend:
        return Prepared(backend, Bundler(self.inputs, self.convention))

    def installed(self, extractor: FeatureExtractor) -> FeatureExtractor:
        """Its codebooks then give the model its values."""
        if model := extractor.model:
            assert isinstance(model.backend, Prepared)
            model = replace(model, backend=self.adapted(model.backend.inner, Setup()))
        return replace(extractor, modality=self, model=model)

    def witnesses(self, shape: Shape, whole_inputs: bool) -> np.ndarray:
        found = (
            own.modality.witnesses(own.wiring.input_shape, np.dtype(own.dtype).kind != "f")
            for own in self.inputs
        )
        return np.hstack([filled(part, WITNESSES).reshape(WITNESSES, -1) for part in found])

    def default_cut(self, network: Network) -> str:
        return INPUT

    def input_features(
        self, extractor: FeatureExtractor, samples: Samples, named: bool
    ) -> FeatureSpace:
        """An input's plainest features stand in for its units, which no cut parts from the rest."""

        def plainest(view: View) -> FeatureSpace:
            own, part = view.extractor(extractor.model), view.samples(samples)
            if view.input.is_table or (kind := own.modality.plainest_features(own)) == "units":
                return view.space
            kind = "descriptors" if kind == "concepts" else kind  # Concepts need a cut too.
            with about(view.input.name):
                return own.modality.with_features(
                    FeatureRequest(kind, chosen=False), own, part
                ).space

        return Joined(tuple(map(plainest, views_in(extractor))), self.inputs)

    def with_features(
        self, request: FeatureRequest, extractor: FeatureExtractor, samples: Samples
    ) -> FeatureExtractor:
        if request.kind == "concepts" or request.cut not in (None, INPUT):
            raise OptionError(
                "Rules on several inputs test the columns of tables, the words of texts and the "
                "descriptors of the others, or else the units at a cut. Leave out features and "
                "concepts."
            )
        return replace(extractor, space=self.input_features(extractor, samples, False))

    def traced_features(
        self, parents: RuleSet, whole: Activations, searched: np.ndarray, block: int | None
    ) -> FeatureSpace:
        raise DataError("Rules on several inputs come straight from extract: leave out cut.")

    def copier(
        self, training: Activations, seed: int, workers: Workers, parents: RuleSet | None = None
    ) -> "Copier | None":
        from rulelens.modalities.several.copies import Recombiner  # Running rules needs no numba.

        return None if training.extractor.space.movable else Recombiner(training, seed)

    @property
    def editor(self) -> SeveralEditor:
        return SeveralEditor(self.inputs, self.convention)

    @property
    def viewer(self) -> SeveralViewer:
        return SeveralViewer(self.inputs)

    def summarised(
        self, rules: RuleSet, whole: Activations, usable: np.ndarray | None
    ) -> tuple[RuleSet, Self]:
        kept = []
        for view in views_in(whole.extractor):
            modality = view.input.modality
            part = view.rules(rules), view.activations(whole), _among(view, usable)
            if isinstance(modality, Table):
                ask = partial(asked_beside, whole.extractor, whole.samples, view)
                own, modality = modality.summarised(*part, ask)
            else:
                own, modality = modality.summarised(*part)
            rules = view.put_back(rules, own)
            kept.append(replace(view.input, modality=modality))
        return rules, replace(self, inputs=tuple(kept))

    def doubts(
        self, extractor: FeatureExtractor, samples: Samples, tested: Collection[int], asked: bool
    ) -> list[str]:
        found = []
        for known, view in zip(self.inputs, views_in(extractor), strict=True):
            own = [at for at in map(view.index, tested) if at is not None]
            if own or asked:
                part = view.extractor(None), view.samples(samples)
                doubts = known.modality.doubts(*part, own, asked)
                found += [f"In the input {known.name!r}: {doubt}" for doubt in doubts]
        return found

    def leaks(self, whole: Activations, usable: np.ndarray, n_classes: int) -> list[str]:
        return [
            leak
            for view in views_in(whole.extractor)
            for leak in view.input.modality.leaks(
                view.activations(whole), _among(view, usable), n_classes
            )
        ]

    @property
    def _in_order(self) -> list[Input]:
        return sorted(self.inputs, key=lambda own: own.place)

    def _input(self, name: str) -> Input:
        return next(own for own in self.inputs if own.name == name)

    def _named(self, inputs: Any) -> dict[str, Any]:
        """A tuple or a dict, under the names that the rules know."""
        (given, named), names = parts_of(inputs), [own.name for own in self._in_order]
        if len(given) != len(names) or (named and set(given) != set(names)):
            found = ", ".join(map(repr, given)) if named else len(given)
            raise DataError(
                f"These rules are for the inputs {', '.join(map(repr, names))}, but got {found}."
            )
        return given if named else dict(zip(names, given.values(), strict=True))


def _among(view: View, features: np.ndarray | None) -> np.ndarray:
    """Those that are the input's own, by its numbers. None stands for all."""
    own = np.arange(view.columns.start, view.columns.stop)
    return (own if features is None else np.intersect1d(own, features)) - view.columns.start
