"""Decoders from transformers, such as GPT-2 and Llama, as classifiers with a head to cut at."""

from typing import Any

import torch
from torch import Tensor, nn


class LastToken(nn.Module):
    """The same layers under the same names, but a text's last token is picked before the head.

    transformers scores every token and picks afterwards, so no layer takes one vector for a text.
    """

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.config, self.body_name = model.config, model.base_model_prefix
        for name, part in model.named_children():
            self.add_module(name, part)

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
    ) -> dict[str, Tensor]:  # fmt: skip
        types = {} if token_type_ids is None else {"token_type_ids": token_type_ids}
        body = self.get_submodule(self.body_name)
        hidden = body(input_ids, attention_mask=attention_mask, **types)[0]
        counts = torch.ones_like(input_ids) if attention_mask is None else attention_mask
        if (padding := getattr(self.config.get_text_config(), "pad_token_id", None)) is not None:
            counts = counts * (input_ids != padding)
        last = (counts * torch.arange(input_ids.shape[1], device=counts.device)).argmax(1)
        return {"logits": self.get_submodule("score")(hidden[torch.arange(len(last)), last])}
