"""What a model takes beside its samples, such as the attention mask that goes with token ids."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from rulelens.errors import ModelError

SideInputs = Callable[[np.ndarray], Mapping[str, np.ndarray]]
"""From a batch to the arrays that go with it, under the names that transformers gives them."""

# Not `padding_mask`: it marks the real tokens in Keras, and the others in PyTorch.
OTHER_NAMES = {
    **dict.fromkeys(("mask", "masks", "input_mask", "att_mask", "attn_mask"), "attention_mask"),
    **dict.fromkeys(("attention_masks", "attention"), "attention_mask"),
    **dict.fromkeys(("segment_ids", "segments", "type_ids", "token_types"), "token_type_ids"),
}
SIDE_NAMES = {*OTHER_NAMES, *OTHER_NAMES.values(), "position_ids", "padding_mask", "pixel_mask"}


def main_input(names: Sequence[str]) -> str:
    """Which of a model's inputs takes the samples."""
    return next((name for name in names if _plain(name) not in SIDE_NAMES), names[0])


def own_inputs(names: Sequence[str]) -> tuple[str, ...]:
    """Those that hold samples, and do not just go with them."""
    return tuple(name for name in names if _plain(name) not in SIDE_NAMES)


def matched(
    given: Mapping[str, np.ndarray], names: Sequence[str], required: Collection[str]
) -> dict[str, np.ndarray]:
    """The given arrays that a model has inputs for, under the model's own names."""
    found = {}
    for name in names:
        if (values := given.get(name, given.get(_usual(name, names)))) is not None:
            found[name] = values
        elif name in required:
            offered = f"There is only {', '.join(given)}" if given else "Nothing gives it"
            raise ModelError(
                f"The model needs the input {name!r} beside the samples. {offered}. Pass all "
                "its inputs as a tuple or a dict, or give the model's tokenizer if it has one."
            )
    return found


def usual_names(names: Sequence[str], required: Collection[str]) -> dict[str, bool]:
    return {_usual(name, names): name in required for name in names}


def _usual(name: str, names: Sequence[str]) -> str:
    plain = _plain(name)
    # A model that has both `attention_mask` and `mask` means something else by the second.
    return plain if OTHER_NAMES.get(plain) in names else OTHER_NAMES.get(plain, plain)


def _plain(name: str) -> str:
    """Exporters number their names, as in `attention_mask.1` and `attention_mask:0`."""
    return name.partition(":")[0].partition(".")[0]
