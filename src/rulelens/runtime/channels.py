"""The one guess at which axis of an image holds its channels."""

from collections.abc import Sequence
from typing import Any

# An axis this short holds colours, whatever the others are.
MOST_CHANNELS = 4


def channels_last(shape: Sequence[Any], counts: Sequence[int] = ()) -> bool:
    """Whether they seem to be last, and not first. `counts` are the likely numbers, best first.

    >>> [channels_last(s) for s in [(32, 48, 13), (9, 9, 103), (103, 9, 9), (3, 3, 40)]]
    [True, True, False, False]
    >>> channels_last((1, 1, 3), counts=(3, 1)), channels_last((None, None, 3), counts=(3, 1))
    (True, True)
    """
    first, last = shape[0], shape[-1]
    if (count := next((count for count in counts if count in (first, last)), None)) is not None:
        return bool(count != first)
    if None in shape:
        return True  # Sizes are left open in Keras, which has the channels last.
    if min(first, last) > MOST_CHANNELS and shape[1] in (first, last):
        return bool(shape[1] != last)
    return bool(last < first)
