"""Opening a rule file, with or without its model."""

import os
from typing import Any

from rulelens.data.codebook import Codebook
from rulelens.errors import RuleFileError
from rulelens.explanation import Explanation
from rulelens.files import FilePath
from rulelens.fitting import witnesses
from rulelens.networks.connecting import reconnect
from rulelens.opening.models import Setup, backend_of, load_model
from rulelens.record import read_record
from rulelens.viewing.lens import Lens


def load(
    path: FilePath,
    model: Any = None,
    *,
    tokenizer: Any = None,
    transformer: Any = None,
    device: str | None = None,
) -> Explanation:
    """Open a rule file. Without the model, the rules still run, on features or on the input.

    A rule file holds no code, so a `tokenizer` or `transformer` that `extract` had is passed again.
    """
    record = read_record(path)
    route = record.route
    codebook = Codebook(route.columns) if route.columns else None
    if model is None:
        return Explanation(record, Lens(route, None, tokenizer, codebook))

    model = load_model(model) if isinstance(model, str | os.PathLike) else model
    setup = Setup(
        device,
        transformer=transformer,
        threshold=route.wiring.threshold,
        class_names=route.own_labels or record.rules.class_names,
    )
    backend, _ = backend_of(model, codebook, setup.completed_by(model))
    samples = witnesses(route, record.model.whole_inputs)
    network = reconnect(backend, route.wiring, samples[:2])
    if not record.model.matches(network, samples):
        raise RuleFileError(
            f"The rules in {path} were made for another model, or for other weights. "
            "Load them with that model and any transformer, or extract new ones."
        )
    return Explanation(record, Lens(route, network, tokenizer, codebook, transformer))
