"""The 512 features that a pretrained VGG16 gives for an image."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
import torch
from safetensors import safe_open
from torch import nn

REPOSITORY = "timm/vgg16.tv_in1k"
BLOCKS = [(64, 2), (128, 2), (256, 3), (512, 3), (512, 3)]
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
BATCH = 2


def convolutions() -> nn.Sequential:
    """VGG16 without its dense layers, with ImageNet's weights from the Hugging Face hub."""
    from huggingface_hub import hf_hub_download

    layers: list[nn.Module] = []
    channels = 3
    for width, depth in BLOCKS:
        for _ in range(depth):
            layers += [nn.Conv2d(channels, width, 3, padding=1), nn.ReLU(inplace=True)]
            channels = width
        layers.append(nn.MaxPool2d(2))
    body = nn.Sequential(*layers)
    with safe_open(hf_hub_download(REPOSITORY, "model.safetensors"), "pt") as file:
        body.load_state_dict({key: file.get_tensor(f"features.{key}") for key in body.state_dict()})
    return body.eval()


def features(images: Iterable[np.ndarray]) -> np.ndarray:
    """The mean of each of the last 512 maps, for RGB images of bytes."""
    # bfloat16 halves the time of the costliest step of all the experiments.
    body = convolutions().to(torch.bfloat16, memory_format=torch.channels_last)
    mean, std = torch.tensor(IMAGENET_MEAN), torch.tensor(IMAGENET_STD)
    images, rows = iter(images), []
    with torch.no_grad():
        while batch := list(islice(images, BATCH)):
            pixels = (torch.from_numpy(np.stack(batch)) / 255 - mean) / std
            maps = body(pixels.permute(0, 3, 1, 2).bfloat16())
            rows.append(maps.float().mean((2, 3)).numpy())
    return np.concatenate(rows)
