"""Check a page of concepts on skin lesions: its cost, its names and what its concepts turn.

    python -m benchmarks.photos.checks train_224.zip test_224.zip [--body NAME] [--images N]
        [--names] [--audit CONCEPT ...]

The model is that of examples/skin_resnet.py. The same arguments give the same concepts, so look at
the page first, and then give the numbers of those to audit.
"""

import argparse
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

import rulelens
from benchmarks.photos.subject import RESNET, some_of
from examples.skin_resnet import IMAGENET, Classifier, train_head
from rulelens.audit.mark_trials import CONFIRMING, tried
from rulelens.features.activations import Activations
from rulelens.modalities.image.cues.concepts import concept_candidates
from rulelens.naming.embedding import SIGLIP, Embedder
from rulelens.naming.suggesting import crops_of, general_names, likeness

SHUFFLES, AUDITED_IMAGES = 1000, 300


def timed_page(model: Classifier, data: rulelens.Dataset, size: int) -> rulelens.Explanation:
    """Prints the CPU time of `describe`, in forward passes over the same files."""
    start = time.process_time()
    with torch.no_grad():
        for at in range(0, len(data), 16):
            model(torch.tensor(IMAGENET.for_model(data.inputs[at : at + 16])))
    one_pass = time.process_time() - start
    page = rulelens.describe(model, data, scaling=IMAGENET, size=size, n_jobs=1)
    passes = (time.process_time() - start) / one_pass - 1
    print(f"{len(data):,} images: a pass takes {one_pass:.0f} s, and describe {passes:.2f} passes")
    return page


def names_control(page: rulelens.Explanation) -> None:
    """How often the check passes each concept's best name, and the best name of another."""
    names, crops = general_names(), crops_of(page.rules, page.kept)
    found = likeness(crops, page.kept, page.rules, names, Embedder.opened(SIGLIP))
    best = {at: found.best(at, range(len(names))) for at in crops}
    kept = {at: name for at, name in best.items() if found.holds(at, name)}
    for at, name in best.items():
        print(f"concept {at}: {names[name]}{'' if at in kept else ' (left off)'}")
    rng = np.random.default_rng(0)
    shuffled = [
        found.holds(at, name)
        for _ in range(SHUFFLES)
        for at, name in zip(best, rng.permutation([*best.values()]), strict=True)
        if name != best[at]
    ]
    print(f"{len(kept)} of {len(best)} names pass the check, and {np.mean(shuffled):.1%} shuffled")


def audit_concepts(page: rulelens.Explanation, seen: Activations, concepts: Sequence[int]) -> None:
    """The audit's own trial, for some concepts alone."""
    features = {at: page.rules.feature(at) for at in concepts}
    for candidate in concept_candidates(replace(page.rules, rules=(), features=features), seen):
        outcome = tried(candidate, seen, CONFIRMING)
        print(f"{candidate.edit.text}, for {page.rules.class_names[candidate.label]}:")
        for edit, side in (("put in", outcome.put), ("taken out", outcome.taken)):
            rate, sham = side.rate, side.sham
            print(f"  {edit}, it turns {rate.count} of {rate.total}; a sham turns {sham.count}")
        print(f"  confirmed: {outcome.confirmed}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("train", "test"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--body", default=RESNET)
    parser.add_argument("--images", type=int, help="use only so many of each zip file")
    parser.add_argument("--size", type=int, default=20)
    parser.add_argument("--names", action="store_true", help="run the control for names")
    parser.add_argument("--audit", type=int, nargs="+", metavar="CONCEPT")
    parser.add_argument("--report", type=Path)
    given = parser.parse_args()

    model = Classifier(given.body).eval()
    training, test = (
        some_of(rulelens.read(own), given.images) for own in (given.train, given.test)
    )
    train_head(model, training)
    page = timed_page(model, training, given.size)
    if given.report:
        page.report(given.report)
    print(page.scored_on(test), flush=True)
    if given.names:
        names_control(page)
    if given.audit:
        audit_concepts(page, page.observe(some_of(training, AUDITED_IMAGES)), given.audit)


if __name__ == "__main__":
    main()
