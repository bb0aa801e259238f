"""The command for those who have data and no model."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from rulelens.cli import arguments as shared
from rulelens.cli.arguments import DATA, OUTPUT, option
from rulelens.cli.output import reserve, show_json, tell
from rulelens.errors import OptionError
from rulelens.training.recipe import Activation, Augmentation, Ensemble, Network

NETWORK, TRAINING = "Network", "Training"


def train(
    data: shared.DataFile,
    out: Annotated[Path, option(OUTPUT, "The folder for the model.", "--out", "-o")],
    label: shared.Label = None,
    text_column: shared.TextColumn = None,
    drop: shared.Drop = None,
    class_names: Annotated[
        str | None, option(DATA, "A list with commas, or a file with one a line.")
    ] = None,
    network: Annotated[Network | None, option(NETWORK, "By default, the one for the data.")] = None,
    hidden: Annotated[
        str | None, option(NETWORK, "Widths of the dense layers, as in 64,32.")
    ] = None,
    activation: Annotated[
        Activation | None, option(NETWORK, "Of the MLP; relu by default.")
    ] = None,
    ensemble: Annotated[Ensemble | None, option(NETWORK, "Train several DIMLPs.")] = None,
    members: Annotated[int | None, option(NETWORK, "By default 25 bagged, or 3 arced.")] = None,
    stairs: Annotated[int | None, option(NETWORK, "In a DIMLP's staircase; 50 by default.")] = None,
    image_size: Annotated[
        int | None, option(NETWORK, "The CNN's longer side; 28 by default.")
    ] = None,
    vectors: Annotated[Path | None, option(NETWORK, "A GloVe or word2vec text file.")] = None,
    augment: Annotated[
        Augmentation | None,
        option(TRAINING, "Shift images a little, or also turn and mirror them."),
    ] = None,
    tuning: Annotated[
        float, option(TRAINING, "The share of samples that decides when to stop: 0.1.")
    ] = 0.1,
    epochs: Annotated[int | None, option(TRAINING, "The most passes; 500 by default.")] = None,
    patience: Annotated[int | None, option(TRAINING, "Epochs to wait for a better score.")] = None,
    stop_at: Annotated[float | None, option(TRAINING, "Stop at this training accuracy.")] = None,
    learning_rate: Annotated[
        float | None, option(TRAINING, "By default, the network's own.")
    ] = None,
    seed: Annotated[int, option(TRAINING, "The same seed gives the same model.")] = 0,
    overwrite: shared.Overwrite = False,
    json: shared.Json = False,
) -> None:
    """Train a network on labelled samples, and save it as a folder that is a MODEL."""
    reserve([out / "model.json"], overwrite)
    from rulelens.data.reading import Wanted
    from rulelens.training import trainer
    from rulelens.training.sources import training_set

    texts = network == "text-cnn" or vectors is not None
    wanted = Wanted(label, texts=texts, text_column=text_column, drop=tuple(drop or ()))
    model = trainer.train(
        training_set(data, wanted), network=network, hidden=_widths(hidden), activation=activation,
        ensemble=ensemble, members=members, stairs=stairs, augment=augment, image_size=image_size,
        vectors=vectors, class_names=shared.names(class_names), tuning=tuning, epochs=epochs,
        patience=patience, stop_at=stop_at, learning_rate=learning_rate, seed=seed,
    )  # fmt: skip
    model.save(out)
    about = {"network": model.blueprint.network, "class_names": model.class_names}
    show_json(about | asdict(model.outcome)) if json else print(model.summary())
    tell(f"\nWrote {out}. Give it to `rulelens extract` as the model.")


def _widths(listed: str | None) -> list[int] | None:
    try:
        return None if listed is None else [int(width) for width in listed.split(",")]
    except ValueError:
        raise OptionError(f"--hidden takes widths with commas between, not {listed!r}.") from None
