"""The learners that the papers compare with, from scikit-learn and c50py."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from c50py import C5Classifier, C5RulesClassifier
from sklearn.tree import DecisionTreeClassifier

from experiments.datasets import Split
from experiments.results import Measures

# c50py's choice of rules takes time that grows far faster than the samples.
MOST_SAMPLES_FOR_RULES = 10_000


def c5(split: Split) -> Measures:
    """The accuracy of a C5.0 tree, and that of a C5.0 rule set."""
    x_train, x_test = (x.reshape(len(x), -1) for x in (split.x_train, split.x_test))
    first = slice(MOST_SAMPLES_FOR_RULES)
    ruleset = C5RulesClassifier().fit(x_train[first], split.y_train[first])
    tree = ruleset.tree_model_
    if len(x_train) > MOST_SAMPLES_FOR_RULES:
        tree = C5Classifier().fit(x_train, split.y_train)
    return {
        "train": tree.score(x_train, split.y_train),
        "test": tree.score(x_test, split.y_test),
        "rules_1": ruleset.score(x_test, split.y_test),
        "rules": len(ruleset.rules_),
        "conditions": np.mean([len(rule.conditions) for rule in ruleset.rules_]),
    }


@dataclass(frozen=True)
class Tree:
    answers: np.ndarray
    """For every row of the data, whether or not the tree was grown on it."""
    depths: list[int] = field(default_factory=list)
    """Of the leaves."""


def trees(
    x: np.ndarray, y: np.ndarray, training: np.ndarray, leaf_sizes: Sequence[int]
) -> dict[int, Tree]:
    """scikit-learn's tree for each least leaf size, grown on the rows in the mask `training`.

    A split that is best under one limit is best under any larger limit that allows it. So the
    trees share their tops, and only the branches below a forbidden split are grown again.
    """
    found = {size: Tree(np.zeros(len(x), int)) for size in leaf_sizes}

    def grow(rows: np.ndarray, depth: int, sizes: list[int]) -> None:
        seen = rows[training[rows]]
        learner = DecisionTreeClassifier(min_samples_leaf=sizes[0], random_state=0)
        tree = learner.fit(np.asfortranarray(x[seen]), y[seen]).tree_
        pending = [(0, rows, depth, sizes)]
        while pending:
            node, rows, depth, sizes = pending.pop()
            children = tree.children_left[node], tree.children_right[node]
            if children[0] < 0:
                for size in sizes:
                    found[size].answers[rows] = learner.classes_[tree.value[node].argmax()]
                    found[size].depths.append(depth)
                continue
            smaller = tree.n_node_samples[list(children)].min()
            if forbidden := [size for size in sizes if size > smaller]:
                grow(rows, depth, forbidden)
            allowed = [size for size in sizes if size <= smaller]
            left = x[rows, tree.feature[node]] <= tree.threshold[node]
            for child, side in zip(children, (left, ~left), strict=True):
                pending.append((child, rows[side], depth + 1, allowed))

    grow(np.arange(len(x)), 0, sorted(leaf_sizes))
    return found


def gram_matrix(ids: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """The dot products between texts, each being its words' vectors end to end.

    Most places hold padding, whose vector is 0. With the longest texts first, it is skipped.
    """
    lengths = ids.shape[1] - (ids[:, ::-1] > 0).argmax(1)
    order = np.argsort(-lengths, kind="stable")
    products = np.zeros((len(ids), len(ids)), np.float32)
    for place in range(lengths.max()):
        words = vectors[ids[order[lengths[order] > place], place]]
        products[: len(words), : len(words)] += words @ words.T
    back = np.argsort(order)
    return products[np.ix_(back, back)]
