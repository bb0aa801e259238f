"""A network that takes its axes in another order than the samples have."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from rulelens.data.samples import Samples
from rulelens.errors import ModelError
from rulelens.models.backend import Backend
from rulelens.models.network import filled
from rulelens.models.predictor import Prepared

Order = tuple[int | None, ...]
"""For each axis that the model takes, the batch's own; None adds one for a single channel."""

# By the number of a batch's axes: channels first, channels last, and steps first.
ORDERS: dict[int, tuple[Order, ...]] = {
    2: ((0, None, 1), (0, 1, None), (1, 0, None)),
    3: ((0, 2, 1), (1, 0, 2), (2, 0, 1)),
    4: ((0, None, 1, 2, 3), (0, 1, 2, 3, None)),
    5: ((0, 4, 1, 2, 3), (0, 2, 3, 4, 1)),
}
# An output with a row for each step may fit one batch by chance, but not both.
TRIED_SIZES = (3, 2)
# So many neighbours are compared along each axis, whose correlations must differ by so much.
COMPARED, CLEARLY_ALIKE = 128, 0.15


class Turned(Prepared):
    def __init__(self, inner: Backend, order: Order) -> None:
        inner.batch_axis = order.index(0)
        if inner.input_shape and inner.batch_axis:  # What it took for a batch size is the steps.
            inner.batch_size, inner.input_shape = inner.input_shape[0], None
        super().__init__(inner, partial(turned, order))
        vars(self).update({name: getattr(inner, name) for name in Backend.__annotations__})
        self.batch_axis, self.input_shape = 0, None

    def results(self, inputs: np.ndarray, names: Sequence[str]) -> dict[str, np.ndarray]:
        return self.inner.results(self.prepare(inputs), names)


def turned(order: Order, batch: np.ndarray) -> np.ndarray:
    """
    >>> turned((1, 0, None), np.zeros((8, 100))).shape
    (100, 8, 1)
    """
    moved = batch.transpose([axis for axis in order if axis is not None])
    added = [at for at, axis in enumerate(order) if axis is None]
    return np.ascontiguousarray(np.expand_dims(moved, added))


def order_for(opened: Callable[[], Backend], batch: np.ndarray) -> Order:
    """The first that runs. Empty if the batch runs as it is, or in no order."""
    orders: list[Order] = [(), *ORDERS.get(batch.ndim, ())]
    if may_declare_steps(opened(), batch.shape[1:]):
        orders.sort(key=lambda order: not (order and order[0]))
    tried = ((own, Turned(opened(), own) if own else opened()) for own in orders)
    return next((own for own, backend in tried if answers_each(backend, batch)), ())


def seem_steps_first(samples: Samples) -> bool:
    """Whether an array of three axes runs through time along its first, and not its second.

    Neighbouring steps are alike, and neighbouring samples are not. In mere noise, the shorter axis
    is taken for the steps.
    """
    if min(samples.shape[:2]) < 2:
        return False
    some = np.nan_to_num(np.array(samples[:COMPARED][:, :COMPARED, :COMPARED], float))
    # What all samples share at one step, or all steps of one sample, tells neither from the other.
    some -= some.mean(0)
    some -= some.mean(1, keepdims=True)
    some /= some.std((0, 1)).clip(np.finfo(float).tiny)
    down, across = (some[1:] * some[:-1]).mean(), (some[:, 1:] * some[:, :-1]).mean()
    clear = abs(down - across) > CLEARLY_ALIKE
    return bool(down > across if clear else samples.shape[0] < samples.shape[1])


def may_declare_steps(backend: Backend, shape: tuple[int, ...]) -> bool:
    """Whether what a model's file gives as its batch size may be the number of steps.

    A batch of just so many samples would then run, with its samples and steps confused.
    """
    size, declared = backend.batch_size or 1, backend.input_shape
    return size > 1 and size in shape and len(shape) < 3 and bool(declared and declared[0] != size)


def answers_each(backend: Backend, batch: np.ndarray) -> bool:
    """Whether the model runs, and gives something for each sample."""

    def fitting(count: int) -> set[str]:
        outputs = backend.run(filled(batch, count)).outputs
        return {name for name, own in outputs.items() if own.values.shape[:1] == (count,)}

    try:
        first, second = (fitting(backend.batch_size or count) for count in TRIED_SIZES)
    except ModelError:
        return False
    return bool(first & second)
