"""From zip files of skin lesions to pictured, traced rules, on a pretrained ResNet with a new head.

    pip install 'rulelens[transformers]'
    python examples/skin_resnet.py train_224.zip test_224.zip out

Each zip file has a folder of images for each class. The ResNet is downloaded on the first run.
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

# The ResNet was trained on ImageNet's colours. Rules still speak of the images' own, from 0 to 1.
IMAGENET = rulelens.Scaling(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))


class Classifier(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.body = AutoModel.from_pretrained(name).to(memory_format=torch.channels_last)
        self.head = nn.Linear(self.body.config.hidden_sizes[-1], 1)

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
    model.head.weight[:] = torch.tensor(fitted.coef_)
    model.head.bias[:] = torch.tensor(fitted.intercept_)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("train", "test", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--resnet", default="microsoft/resnet-18")
    given = parser.parse_args()

    model, training = Classifier(given.resnet).eval(), rulelens.read(given.train)
    train_head(model, training)

    traced = rulelens.extract(model, training, scaling=IMAGENET).trace()
    test = traced.observe(given.test)
    traced = traced.scored_on(test)
    print(traced.parent.summary(2), traced.summary(2), sep="\n\n")

    traced.save(given.out / "rules.json")
    traced.report(given.out / "report.html", test)
    widest = traced.rules[0]
    traced.figures.traced(widest.parent).savefig(given.out / "traced.png")
    traced.figures.samples(0).savefig(given.out / "samples.png")
    pattern = traced.parent.rules[0].conditions[0].feature
    traced.parent.figures.feature(pattern).savefig(given.out / "pattern.png")


if __name__ == "__main__":
    main()
