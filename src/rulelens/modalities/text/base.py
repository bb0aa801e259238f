"""What texts have in common, whether the model gets them as strings or as token ids."""

import os
from typing import Any

from rulelens.data.dataset import Dataset
from rulelens.data.reading import Wanted
from rulelens.data.texts.vocabulary import Vocabulary
from rulelens.errors import DataError, RuleFileError
from rulelens.modalities.base import Modality


class Texts(Modality):
    advice = (
        "Check that these are texts of the kind and language that it was made for, cleaned and "
        "tokenized in the same way."
    )

    @property
    def wanted(self) -> Wanted:
        return Wanted(texts=True)

    def dataset(self, inputs: Any) -> Dataset:
        if isinstance(inputs, str) and " " in inputs and not os.path.exists(inputs):  # noqa: PTH110
            raise DataError("A single string is taken for a path. Pass texts in a list.")
        return super().dataset(inputs)


def require_fitting(words: Vocabulary, tokenizer: Any) -> None:
    if not words.fits(tokenizer):
        raise RuleFileError("These rules were made with another tokenizer. Pass that one.")
