"""Looking at a network, and deriving the papers' network from it."""

from typing import Any

from rulelens.extraction.opening import open_model
from rulelens.modalities.setup import Setup
from rulelens.models.cuts import Cut, list_cuts
from rulelens.models.staircase import Discretised
from rulelens.options import MOST_STAIRS, whole


def layers(model: Any, inputs: Any, **setup: Any) -> list[Cut]:
    """Every layer of the model, and whether it can be the `cut`. A few samples are enough.

    The keywords are those of `extract` that say how samples reach the model, such as `device`.
    """
    connection = open_model(model, inputs, Setup(**setup))
    return list_cuts(connection.extractor.network, connection.trial)


def discretise(
    model: Any,
    inputs: Any,
    *,
    cut: str | None = None,
    stairs: int = 50,
    low: float = -5.0,
    high: float = 5.0,
    device: str | None = None,
) -> Discretised:
    """The papers' network with a staircase at the cut: VDIMLP, or DICON if that is the input.

    The image paper's range is the default; the text paper's is -1 to 1. A few samples are enough.
    """
    stairs = whole("stairs", stairs, 2, MOST_STAIRS)
    extractor = open_model(model, inputs, Setup(device)).cut_at(cut)
    return Discretised(extractor.network, stairs, low, high)
