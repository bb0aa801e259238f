"""What `train` returns, and what a model folder holds."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rulelens.data.texts.vocabulary import MOST_TOKENS, Vocabulary, as_texts
from rulelens.models.feeding import Feed
from rulelens.models.scaling import Scaling
from rulelens.runtime.files import FilePath
from rulelens.training.blueprint import Outcome
from rulelens.training.inputs import conformed
from rulelens.training.network import Layered


class TrainedModel(Layered):
    """A `torch.nn.Module` that also knows its classes, and how to read its kind of samples."""

    outcome: Outcome

    @property
    def class_names(self) -> tuple[str, ...]:
        """In the order of the model's outputs."""
        return self.blueprint.class_names

    @property
    def rulelens_defaults(self) -> dict[str, Any]:
        """What `extract` and the commands would otherwise have to be told."""
        spec = self.blueprint.intake
        defaults: dict[str, Any] = {"class_names": list(self.class_names)}
        if spec.vocabulary:
            defaults |= {"vocabulary": list(spec.vocabulary), "text_length": spec.shape[0]}
        if spec.columns:
            defaults["columns"] = spec.columns
        if spec.is_image:
            defaults["image_shape"] = spec.shape
        if spec.from_bytes:
            defaults["scaling"] = Scaling()
        return defaults

    def predict(self, inputs: Any) -> np.ndarray:
        """The class index of each sample, given like those that it was trained on."""
        spec = self.blueprint.intake
        if spec.vocabulary and (texts := as_texts(inputs)):
            return self._predict_texts(texts)
        samples = conformed(inputs, spec).to(next(self.parameters()).device)
        return self.eval().scores(samples).argmax(1).cpu().numpy()

    def _predict_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Each is read whole, and padded only as in training, so a long one changes no other."""
        spec = self.blueprint.intake
        words = Vocabulary.of(spec.vocabulary, None)
        feed = Feed(words.padding, words.pad_left, spec.size, MOST_TOKENS)
        encoded, classes = words.encodings(texts, None), np.empty(len(texts), np.int64)
        width = max(spec.size, *(text.width for text in encoded))
        for rows, ids in feed.groups(words.laid_out(encoded, width)):
            classes[rows] = self.predict(ids)
        return classes

    def save(self, folder: FilePath) -> None:
        """Write the model folder. A model that is already there is replaced; other files stay."""
        from rulelens.training.folder import write_model_folder

        write_model_folder(folder, self)

    def summary(self) -> str:
        """The network and its accuracy, in a few lines."""
        blueprint, outcome = self.blueprint, self.outcome
        name: str = blueprint.network
        if blueprint.members > 1:
            name = f"ensemble of {blueprint.members} {name}s"
        weights = sum(tensor.numel() for tensor in self.parameters())
        lines = [
            f"Network   {name}, {weights:,} weights, {len(self.class_names)} classes",
            f"Epochs    {outcome.epochs:,}",
            f"Accuracy  {outcome.training_accuracy:.1%} on {outcome.training_samples:,} "
            "training samples",
        ]
        if outcome.tuning_accuracy is not None:
            lines.append(
                f"          {outcome.tuning_accuracy:.1%} on {outcome.tuning_samples:,} "
                "tuning samples, which chose when to stop"
            )
        return "\n".join(lines)
