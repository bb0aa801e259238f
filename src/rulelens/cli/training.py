"""The command for those who have data and no model."""

from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from rulelens.cli import arguments as shared
from rulelens.cli.arguments import DATA, OUTPUT
from rulelens.cli.output import require_free, show_json, tell
from rulelens.errors import DataError, OptionError

NETWORK, TRAINING = "Network", "Training"


class Network(StrEnum):
    mlp = "mlp"
    dimlp = "dimlp"
    image_cnn = "image-cnn"
    text_cnn = "text-cnn"


class Activation(StrEnum):
    relu = "relu"
    sigmoid = "sigmoid"
    tanh = "tanh"


class Ensemble(StrEnum):
    bagging = "bagging"
    arcing = "arcing"


class Augmentation(StrEnum):
    shift = "shift"
    turn = "turn"


def _of_network(text: str) -> Any:
    return Option(help=text, rich_help_panel=NETWORK)


def _of_training(text: str) -> Any:
    return Option(help=text, rich_help_panel=TRAINING)


def train(
    data: shared.DataFile,
    out: Annotated[
        Path, Option("--out", "-o", help="The folder for the model.", rich_help_panel=OUTPUT)
    ],
    label: shared.Label = None,
    class_names: Annotated[
        str | None,
        Option(help="Names for labels that are indices: a,b,c or a file.", rich_help_panel=DATA),
    ] = None,
    network: Annotated[Network | None, _of_network("By default, the one for the data.")] = None,
    hidden: Annotated[str | None, _of_network("Widths of the dense layers, as in 64,32.")] = None,
    activation: Annotated[Activation | None, _of_network("Of the MLP; relu by default.")] = None,
    ensemble: Annotated[Ensemble | None, _of_network("Train several DIMLPs.")] = None,
    members: Annotated[int | None, _of_network("By default 25 bagged, or 3 arced.")] = None,
    stairs: Annotated[int | None, _of_network("In a DIMLP's staircase; 50 by default.")] = None,
    image_size: Annotated[int | None, _of_network("The CNN's longer side; 28 by default.")] = None,
    vectors: Annotated[Path | None, _of_network("A GloVe or word2vec text file.")] = None,
    augment: Annotated[
        Augmentation | None, _of_training("Shift images a little, or also turn and mirror them.")
    ] = None,
    tuning: Annotated[float, _of_training("The share of samples that decides when to stop.")] = 0.1,
    epochs: Annotated[int | None, _of_training("The most passes; 500 by default.")] = None,
    patience: Annotated[int | None, _of_training("Epochs to wait for a better score.")] = None,
    stop_at: Annotated[float | None, _of_training("Stop at this training accuracy.")] = None,
    learning_rate: Annotated[float | None, _of_training("By default, the network's own.")] = None,
    seed: Annotated[int, _of_training("The same seed gives the same model.")] = 0,
    overwrite: shared.Overwrite = False,
    json: shared.Json = False,
) -> None:
    """Train a network on labelled samples, and save it as a folder that is a MODEL."""
    require_free([out / "model.json"], overwrite)
    from rulelens import trainer
    from rulelens.data.reading import Wanted, read_dataset

    choices: dict[str, Any] = {
        "network": network, "activation": activation, "ensemble": ensemble, "augment": augment,
    }  # fmt: skip
    dataset = read_dataset(data, Wanted(label))
    if dataset.labels is None:
        raise DataError(f"Training needs labels, and {data} has none. Name them with --label.")
    model = trainer.train(
        dataset.inputs,
        dataset.labels,
        **{name: choice.value for name, choice in choices.items() if choice},
        hidden=_widths(hidden),
        members=members,
        stairs=stairs,
        image_size=image_size,
        vectors=vectors,
        class_names=shared.names(class_names),
        tuning=tuning,
        epochs=epochs,
        patience=patience,
        stop_at=stop_at,
        learning_rate=learning_rate,
        seed=seed,
    )
    model.save(out)
    about = {"network": model.blueprint.network, "class_names": model.class_names}
    show_json(about | asdict(model.outcome)) if json else print(model.summary())
    tell(f"\nWrote {out}. Give it to `rulelens extract` as the model.")


def _widths(listed: str | None) -> list[int] | None:
    try:
        return None if listed is None else [int(width) for width in listed.split(",")]
    except ValueError:
        raise OptionError(f"--hidden takes widths with commas between, not {listed!r}.") from None
