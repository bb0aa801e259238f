"""From zip files of skin lesions to a page of concepts, on a pretrained ResNet with a new head.

    pip install 'rulelens[transformers]'
    python examples/skin_resnet.py train_224.zip test_224.zip out

Each zip file has a folder of images for each class. The ResNet is downloaded on the first run.
Open out/report.html, and look for the ruler and the lens's dark rim.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from torch import nn
from transformers import AutoModel

import rulelens

# The network was trained on ImageNet's colours. Pictures still show the images' own.
IMAGENET = rulelens.Scaling(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))


class Classifier(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.body = AutoModel.from_pretrained(name).to(memory_format=torch.channels_last)
        self.head = nn.LazyLinear(1)

    def features(self, images: torch.Tensor) -> torch.Tensor:
        return self.body(images).pooler_output.flatten(1)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.head(self.features(images))


@torch.no_grad()
def train_head(model: Classifier, data: rulelens.Dataset) -> None:
    """A logistic regression on the frozen features, regularised by cross-validation."""
    batches = (data.inputs[start : start + 16] for start in range(0, len(data), 16))
    features = np.vstack([model.features(torch.tensor(IMAGENET.for_model(b))) for b in batches])
    search = GridSearchCV(LogisticRegression(max_iter=1000), {"C": np.logspace(-3, 0, 7)})
    fitted = search.fit(features, data.labels).best_estimator_
    weights = {"weight": torch.tensor(fitted.coef_), "bias": torch.tensor(fitted.intercept_)}
    model.head.load_state_dict(weights)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("train", "test", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--body", default="microsoft/resnet-18", help="or facebook/dinov2-small")
    parser.add_argument("--name", action="store_true", help="let SigLIP suggest names")
    given = parser.parse_args()

    model, training = Classifier(given.body).eval(), rulelens.read(given.train)
    train_head(model, training)

    page = rulelens.describe(model, training, scaling=IMAGENET, size=20)
    test = page.observe(given.test)
    page = (page.named() if given.name else page).scored_on(test)
    print(page)
    page.save(given.out / "rules.json")
    page.report(given.out / "report.html", test)


if __name__ == "__main__":
    main()
