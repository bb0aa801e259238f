"""Pictures and phrases as vectors of one space, by a vision-language model."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from rulelens.errors import ModelError
from rulelens.features.concepts.dictionary import normalised
from rulelens.runtime.extras import naming_extras
from rulelens.runtime.files import FilePath
from rulelens.runtime.foreign import reported_as
from rulelens.runtime.progress import task

SIGLIP = "google/siglip-base-patch16-224"
# Such models were trained on captions, and do worse on bare nouns.
CAPTION = "a close-up photo of {}."
BATCH = 16


@naming_extras()
def require_extra() -> None:
    import sentencepiece  # noqa: F401 (SigLIP's tokenizer needs it)
    import transformers  # noqa: F401


@dataclass(frozen=True)
class Embedder:
    """A model like SigLIP or CLIP, from transformers, with its processor."""

    model: Any
    processor: Any

    @staticmethod
    def opened(source: FilePath) -> "Embedder":
        """From a folder, or by its name on the hub. No code or pickle of the source's is run."""
        require_extra()
        import torch
        from transformers import AutoModel, AutoProcessor

        name = os.fspath(source)
        with reported_as(ModelError, f"The vision-language model {name} cannot be opened"):
            model = AutoModel.from_pretrained(name, use_safetensors=True, trust_remote_code=False)
            processor = AutoProcessor.from_pretrained(name, trust_remote_code=False)
        if not hasattr(model, "get_image_features") or not hasattr(model, "get_text_features"):
            raise ModelError(f"{name} does not embed both images and texts. Use one like {SIGLIP}.")
        device = "cuda" if torch.cuda.is_available() else "cpu"
        return Embedder(model.to(device).eval(), processor)

    def pictures(self, pictures: Sequence[np.ndarray]) -> np.ndarray:
        """Each is RGB in bytes, as (height, width, 3)."""

        def embed(batch: list[np.ndarray]) -> Any:
            given = self.processor.image_processor(
                batch, input_data_format="channels_last", return_tensors="pt"
            )
            return self.model.get_image_features(**given.to(self.model.device))

        return _in_batches(embed, pictures, "Looking at the concepts")

    def phrases(self, phrases: Sequence[str]) -> np.ndarray:
        def embed(batch: list[str]) -> Any:
            # SigLIP reads its answer at the last position, so it needs the length it was taught.
            given = self.processor.tokenizer(
                [CAPTION.format(phrase) for phrase in batch], padding="max_length",
                max_length=self.model.config.text_config.max_position_embeddings, truncation=True,
                return_tensors="pt",
            )  # fmt: skip
            return self.model.get_text_features(**given.to(self.model.device))

        return _in_batches(embed, phrases, "Reading the names")


def _in_batches(embed: Callable[[list[Any]], Any], items: Sequence[Any], title: str) -> np.ndarray:
    import torch

    parts, rest = [], iter(items)
    with torch.inference_mode(), task(title, len(items)) as advance:
        while batch := list(islice(rest, BATCH)):
            parts.append(embed(batch).pooler_output.float().cpu().numpy())
            advance(len(batch))
    return normalised(np.concatenate(parts))
