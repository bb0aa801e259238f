"""Tables 3 to 8 of the text paper: movie reviews, under ten-fold cross-validation."""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial

import numpy as np
import torch
from scipy import stats
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

from experiments import baselines
from experiments.datasets import Split
from experiments.lab import Lab
from experiments.results import Measures
from experiments.rows import Row, Subject, Table, discretised, network_row, rule_rows

FOLDS = 10
STAIRS = {f"CNN, {stairs} stairs": stairs for stairs in (100, 200, 500)}
RAW_TREES = {f"Tree, leaves of {size}": size for size in (1, 5, 10, 15, 20, 25, 30, 35, 40, 50)}
HEAD_TREES = {name: size for name, size in RAW_TREES.items() if size <= 40}
SVMS = {f"SVM, C = {penalty}": penalty for penalty in (0.005, 0.01, 0.05, 0.1, 0.5, 1)}


def tested(lab: Lab, fold: int) -> np.ndarray:
    labels = lab.data.reviews.labels
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(labels, labels)
    return np.isin(np.arange(len(labels)), list(folds)[fold][1])


def cnn(lab: Lab, fold: int) -> Subject:
    reviews, test = lab.data.reviews, tested(lab, fold)
    ids, labels = reviews.ids, reviews.labels
    split = Split(ids[~test], labels[~test], ids[test], labels[test])
    words = {"vocabulary": reviews.vocabulary, "vectors": reviews.vectors}
    return Subject(lab.network("reviews", split, **words, patience=3, seed=fold), split)


def raw_tree(size: int, lab: Lab, fold: int) -> Measures:
    classes, trees = _raw_trees(lab, fold)
    test, faithful = tested(lab, fold), trees[size].answers == classes
    fidelities = {"train_fidelity": faithful[~test].mean(), "fidelity": faithful[test].mean()}
    return _tree_measures(trees[size], lab, fold) | fidelities


def head_tree(size: int, lab: Lab, fold: int) -> Measures:
    return _tree_measures(_head_trees(lab, fold)[size], lab, fold)


def svm(penalty: float, lab: Lab, fold: int) -> Measures:
    labels, test = lab.data.reviews.labels, tested(lab, fold)
    training, testing = _kernels(lab, fold)
    machine = SVC(C=penalty, kernel="precomputed").fit(training, labels[~test])
    return {
        "train": machine.score(training, labels[~test]),
        "test": machine.score(testing, labels[test]),
    }


def anova(lab: Lab, _: int) -> Measures:
    return {"p": stats.f_oneway(*_accuracies(lab).values()).pvalue}


def against_svm(name: str, rank: int, lab: Lab, _: int) -> Measures:
    """The rules of one CNN against the best SVM, or the second best."""
    groups = _accuracies(lab)
    rival = sorted(SVMS, key=lambda svm: -np.mean(groups[svm]))[rank]
    own, other = groups[name], groups[rival]
    pair = list(groups).index(name), list(groups).index(rival)
    return {
        "c": SVMS[rival],
        "rules_1": np.mean(own),
        "median": np.median(own),
        "svm": np.mean(other),
        "p": stats.tukey_hsd(*groups.values()).pvalue[pair],
        "paired_p": stats.ttest_rel(own, other).pvalue,
    }


def _accuracies(lab: Lab) -> dict[str, list[float]]:
    """The test accuracy of each model, on the folds that all of them have run."""
    values = lab.results.values
    groups = {name: values("text-3", f"{name}, dimlp", "rules_1") for name in STAIRS}
    groups |= {name: values("text-5", name, "test") for name in HEAD_TREES}
    groups |= {name: values("text-6", name, "test") for name in SVMS}
    folds = min(map(len, groups.values()))
    if folds < 2:
        raise SystemExit("The tests of significance need two folds or more of tables 3, 5 and 6.")
    return {name: group[:folds] for name, group in groups.items()}


@lru_cache(1)
def _raw_trees(lab: Lab, fold: int) -> tuple[np.ndarray, dict[int, baselines.Tree]]:
    ids = lab.data.reviews.ids
    classes = cnn(lab, fold).model.predict(ids)
    inputs = _vectors(lab)[ids].reshape(len(ids), -1)
    return classes, baselines.trees(inputs, classes, ~tested(lab, fold), [*RAW_TREES.values()])


@lru_cache(1)
def _head_trees(lab: Lab, fold: int) -> dict[int, baselines.Tree]:
    reviews, model = lab.data.reviews, cnn(lab, fold).model
    batches = torch.from_numpy(reviews.ids).split(256)
    with torch.no_grad():
        features = torch.cat([model.phrases(model.embedding(ids)) for ids in batches]).numpy()
    return baselines.trees(features, reviews.labels, ~tested(lab, fold), [*HEAD_TREES.values()])


def _tree_measures(tree: baselines.Tree, lab: Lab, fold: int) -> Measures:
    test, right = tested(lab, fold), tree.answers == lab.data.reviews.labels
    return {
        "train": right[~test].mean(),
        "test": right[test].mean(),
        "rules": len(tree.depths),
        "all_conditions": sum(tree.depths),
    }


@lru_cache(1)
def _kernels(lab: Lab, fold: int) -> tuple[np.ndarray, np.ndarray]:
    test = tested(lab, fold)
    training, testing = (_gram(lab)[np.ix_(rows, ~test)].astype(float) for rows in (~test, test))
    return training, testing


@lru_cache(1)
def _gram(lab: Lab) -> np.ndarray:
    return baselines.gram_matrix(lab.data.reviews.ids, normalize(_vectors(lab)))


def _vectors(lab: Lab) -> np.ndarray:
    """Training leaves given vectors as they are, so every fold's network has the same."""
    return cnn(lab, 0).model.embedding.weight.detach().numpy()


def _rules(name: str) -> list[Row]:
    source = discretised(cnn, stairs=STAIRS[name], low=-1, high=1)
    return rule_rows("text-3", name, source, FOLDS)


def _rows(measure: Callable[..., Measures], settings: Mapping[str, float]) -> list[Row]:
    return [Row(name, partial(measure, value), FOLDS) for name, value in settings.items()]


def _comparisons(rank: int) -> list[Row]:
    return [Row(name, partial(against_svm, name, rank), 1) for name in STAIRS]


COMPARED = ("text-3", "text-5", "text-6")
TABLES = [
    Table(
        "text-3",
        "The CNN and its rules",
        [network_row("CNN", cnn, FOLDS), *(row for name in STAIRS for row in _rules(name))],
    ),
    Table("text-4", "Trees that learn the CNN's classes", _rows(raw_tree, RAW_TREES)),
    Table("text-5", "Trees in place of the head", _rows(head_tree, HEAD_TREES)),
    Table("text-6", "Linear SVMs", _rows(svm, SVMS)),
    Table(
        "text-7",
        "The rules against the best SVM",
        [*_comparisons(0), Row("ANOVA of all models", anova, 1)],
        COMPARED,
    ),
    Table("text-8", "The rules against the second-best SVM", _comparisons(1), COMPARED),
]
