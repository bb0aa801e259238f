"""Finding out what kind of numbers a model's output holds, and which classes are made of them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rulelens.errors import OptionError, RulelensError
from rulelens.models.backend import Output
from rulelens.models.bands import Bands, Wish, count_of
from rulelens.models.multi_label import OneLabel
from rulelens.models.network import Network, Wiring, survey_batch
from rulelens.models.targets import Choice, Key, listed, output_and_column, place_of
from rulelens.models.tasks import require_classifier


@dataclass(frozen=True)
class Question:
    """What the user wants explained."""

    output: Choice | None = None
    bands: Wish | None = None
    threshold: float | None = None
    class_names: Any = None
    """Of the output's columns, or of the classes that are made of one."""
    column_names: Sequence[Sequence[Any]] = ()
    """What else may name the columns, such as the header of the labels."""
    target: OneLabel | Bands | None = None
    """The answer, where it is known already."""

    @property
    def names(self) -> tuple[str, ...]:
        names = () if self.class_names is None else self.class_names
        if isinstance(names, str):
            raise OptionError("class_names must be a list with one name for each class.")
        ordered = [names[key] for key in sorted(names)] if isinstance(names, Mapping) else names
        return tuple(map(str, ordered))


@dataclass(frozen=True)
class _Numbers:
    """An output on some real samples."""

    output: Output
    values: np.ndarray
    bounded: bool
    """Whether it never leaves [0, 1]."""
    add_up: bool

    @property
    def width(self) -> int:
        return self.values.shape[1]

    @property
    def exclusive(self) -> bool:
        """Whether its columns are known to be classes, of which a sample has one."""
        kind = self.output.kind
        softmax = not kind and (self.output.unsquashed or (self.bounded and self.add_up))
        return self.width > 1 and (softmax or kind == "competing")


def read_answers(
    network: Network, inputs: np.ndarray, question: Question, more: Callable[[], Iterable[Any]]
) -> Wiring:
    """The wiring, with how its output is read. `more` gives further batches, if they are needed."""
    wiring = replace(network.wiring, threshold=question.threshold)
    outputs = network.backend.run(survey_batch(network)).outputs
    titles = [own.title or name for name, own in outputs.items()]
    key = output_and_column(titles, question.output)[1]
    name = wiring.behind if wiring.n_labels else wiring.output
    numbers = None if name is None else _numbers(network, inputs, name, outputs[name])

    if question.bands is not None or isinstance(question.target, Bands):
        if name is None or numbers is None:
            raise OptionError("bands needs a model that gives numbers, and this one gives classes.")
        found = (network.outputs(batch, [name])[name] for batch in more())
        bands = question.target or _bands(numbers, key, question, found)
        return replace(wiring, output=name, n_labels=0, behind=None, target=bands)
    if numbers is None or wiring.n_labels or numbers.exclusive or numbers.width == 1:
        if key is not None and str(key) not in ("0", "-1"):
            raise OptionError(
                f"The model has no output {key!r}. It chooses one class for each sample, and all "
                "its classes are explained together, so leave out output. To explain the "
                "probability of one, give bands as well."
            )
    elif key is not None or question.target:
        return _with_label(wiring, numbers, question.target or _label(numbers, key, question))
    among = str(name) if len(outputs) > 1 else ""
    return wiring if numbers is None else _with_classes(wiring, numbers, among)


def _numbers(network: Network, inputs: np.ndarray, name: str, output: Output) -> _Numbers:
    values = network.outputs(inputs, [name])[name]
    bounded = not output.unsquashed and bool(values.min() >= 0 and values.max() <= 1 + 1e-6)
    add_up = values.shape[1] > 1 and np.allclose(values.sum(1), 1, atol=1e-2)
    bounded = bounded and (add_up or (name != "logits" and _stays_bounded(network, inputs, name)))
    return _Numbers(output, values, bounded, add_up)


def _stays_bounded(network: Network, inputs: np.ndarray, name: str) -> bool:
    """Scores may happen to lie in [0, 1] on real samples, but not on wild ones as well."""
    if inputs.dtype.kind == "f" and not network.backend.takes_bytes:
        wild = np.concatenate([inputs[:8] * 64, inputs[:8] * -64])
        # A table's codes, for one, cannot be made wild.
        with suppress(RulelensError, IndexError), np.errstate(all="ignore"):
            values = network.outputs(wild, [name])[name]
            return not ((values < 0) | (values > 1)).any()
    return True


def _with_classes(wiring: Wiring, numbers: _Numbers, among: str) -> Wiring:
    """`among` is the output's name, if there are others."""
    output, bounded, alone = numbers.output, numbers.bounded, numbers.width == 1
    if bounded and (alone or numbers.add_up):
        wiring = replace(wiring, gives="probabilities")
    if wiring.n_labels:
        return wiring
    require_classifier(output, numbers.values, bounded, among)
    if alone:
        return replace(wiring, read_as="probability" if bounded or output.unsquashed else "logit")
    told = output.unsquashed or wiring.gives != "scores" or output.kind == "competing"
    return wiring if told else replace(wiring, read_as="logits")


def _with_label(wiring: Wiring, numbers: _Numbers, label: OneLabel | Bands) -> Wiring:
    output, bounded = numbers.output, numbers.bounded
    wiring = replace(wiring, target=label, gives="probabilities" if bounded else "scores")
    if output.kind == "marks":
        return wiring
    require_classifier(output, label.read(numbers.values), bounded)
    return replace(wiring, read_as="probability" if bounded or output.unsquashed else "logit")


def _label(numbers: _Numbers, key: Key | None, question: Question) -> OneLabel:
    column, among, given = _column(key, numbers.width, 2, question)
    return OneLabel.of(column, numbers.width, among, given)


def _bands(
    numbers: _Numbers, key: Key | None, question: Question, found: Iterable[np.ndarray]
) -> Bands:
    output, width, wish = numbers.output, numbers.width, question.bands
    assert wish is not None
    if question.threshold is not None:
        raise OptionError("Give either threshold or bands. A threshold is a single edge.")
    if key is None and width > 1 + numbers.exclusive:
        raise OptionError(
            f"The model gives {width:,} numbers for a sample, and bands cuts one. Say which, by "
            "name or by index: output=0, or --output on the command line."
        )
    column, among, given = _column(-1 if key is None else key, width, count_of(wish), question)
    squash: Any = ("softmax" if numbers.exclusive else "sigmoid") * output.unsquashed
    chance = output.unsquashed or (numbers.exclusive and numbers.bounded)
    name = among[column] if among else ""
    if width > 1 and not name:
        name = f"{'class' if numbers.exclusive else 'label' if chance else 'column'} {column}"
    bands = Bands(column, width, name, (), squash=squash, chance=chance, among=among)
    return bands.fitted(np.concatenate([*map(bands.measured, found)]), wish, given)


def _column(
    key: Key | None, width: int, n_classes: int, question: Question
) -> tuple[int, tuple[str, ...], tuple[str, ...]]:
    """Its place, any names of all the columns, and the user's names for the classes made of it."""
    given, known = question.names, [tuple(map(str, own)) for own in question.column_names]
    # Two names for two labels are more likely theirs than words for absent and present.
    of_columns = len(given) != n_classes or str(key) in given or question.bands is None
    if len(given) == width and of_columns:
        given, known = (), [given]
    elif given and len(given) != n_classes:
        columns = f", or one for each of the model's {width:,} outputs" * (width > 1)
        raise OptionError(f"class_names must list {n_classes} names{columns}, not {len(given)}.")
    indices = tuple(map(str, range(width)))
    names = next((own for own in known if len(own) == width and own != indices), indices)
    if (place := place_of(key or 0, names)) is None:
        has = f"these: {listed(names)}"
        if names is indices:
            has = f"{width:,}, from 0 up. Give an index, or name them all with class_names"
        raise OptionError(f"The model has no output {key!r}. It has {has}.")
    return place, () if names is indices else names, given
