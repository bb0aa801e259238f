"""Made-up reviews, and models on them whose workings are known."""

import numpy as np

WEIGHTS = {"superb": 3, "moving": 2, "fine": 1, "slow": -1, "dull": -2, "awful": -3}
FILLERS = [
    "the",
    "a",
    "film",
    "plot",
    "cast",
    "was",
    "is",
    "very",
    "and",
    "but",
    "story",
    "scene",
    "music",
    "of",
    "it",
]


def reviews(count=400, seed=0):
    rng = np.random.default_rng(seed)
    return [
        " ".join(rng.permutation([*rng.choice(FILLERS, 7), *rng.choice([*WEIGHTS], 2)]))
        for _ in range(count)
    ]


def total(text):
    return sum(weight for word, weight in WEIGHTS.items() if word in text.split()) - 0.5


def chances(texts):
    return 1 / (1 + np.exp(-np.array([total(text) for text in texts])))


def moods(texts):
    return ["good" if total(text) > 0 else "bad" for text in texts]


class Service:
    """Notes each batch that it answers, and is down once it has answered `lasts` texts."""

    def __init__(self, answer=chances, lasts=np.inf):
        self.answer, self.lasts, self.batches, self.failures = answer, lasts, [], 0

    @property
    def asked(self):
        return [text for batch in self.batches for text in batch]

    def __call__(self, texts):
        assert type(texts) is list and all(type(text) is str for text in texts)
        if len(self.asked) + len(texts) > self.lasts:
            self.failures += 1
            raise ConnectionError("the service is down")
        self.batches.append(texts)
        return self.answer(texts)
