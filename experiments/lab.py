"""What a row of a table has to work with."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import rulelens
from experiments.datasets import RealData, Split
from experiments.results import Results
from experiments.toy_data import ToyData

QUICK_EPOCHS, QUICK_MEMBERS, QUICK_WIDTH = 8, 2, 16


@dataclass(frozen=True, eq=False)
class Lab:
    data: RealData | ToyData
    work: Path
    """Trained networks stay here, so that a row can be run again without training."""
    results: Results

    def network(self, name: str, split: Split, **options: Any) -> rulelens.TrainedModel:
        folder = self.work / f"{name}-{options['seed']}"
        if not (folder / "model.json").exists():
            if isinstance(self.data, ToyData):
                options = _quick(options)
            rulelens.train(split.x_train, split.y_train, **options).save(folder)
        return rulelens.load_model(folder)


def _quick(options: dict[str, Any]) -> dict[str, Any]:
    quick = options | {"epochs": QUICK_EPOCHS}
    if "ensemble" in options:
        quick["members"] = QUICK_MEMBERS
    if "hidden" in options:
        quick["hidden"] = [min(width, QUICK_WIDTH) for width in options["hidden"]]
    return quick
