"""How faithful word lists are to three pipelines on film reviews.

    python -m benchmarks.words [tfidf] [vectors] [embeddings]

Every tenth review is a test text. The reviews are read from the folder named by RULELENS_DATA.
"""

import gzip
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, normalize

import rulelens

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MOST_CALLS = {"embeddings": 8000}


def reviews():
    files = (Path(os.environ["RULELENS_DATA"], f"mr/rt-polarity.{own}") for own in ("neg", "pos"))
    lines = [
        line.strip() for file in files for line in file.read_text("cp1252").strip().split("\n")
    ]
    return np.array(lines, object), np.repeat([0, 1], len(lines) // 2)


def tfidf(rows):
    return make_pipeline(TfidfVectorizer(), LogisticRegression()), rows


def vectors(rows):
    with gzip.open(
        Path(os.environ["RULELENS_DATA"], "mr/vectors.txt.gz"), "rt", encoding="utf-8"
    ) as file:
        words, numbers = zip(*(line.split(" ", 1) for line in file), strict=True)
    table = np.loadtxt(numbers, np.float32)
    counter = CountVectorizer(vocabulary=words, analyzer=str.split, dtype=np.float32)
    mean = FunctionTransformer(lambda counts: normalize(counts, "l1") @ table)
    return make_pipeline(counter, mean, LogisticRegression(max_iter=500)), rows


def embeddings(rows):
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer, network = AutoTokenizer.from_pretrained(ENCODER), AutoModel.from_pretrained(ENCODER)

    known = {}

    @torch.inference_mode()
    def encode(texts):
        new = sorted(set(texts) - set(known), key=lambda text: (len(text), text))
        for some in (new[at : at + 16] for at in range(0, len(new), 16)):
            batch = tokenizer(some, padding=True, return_tensors="pt")
            states = network(**batch).last_hidden_state * batch.attention_mask[..., None]
            vectors = torch.nn.functional.normalize(states.sum(1)).numpy()
            known.update(zip(some, vectors, strict=True))
        return np.array([known[text] for text in texts])

    some = rows[np.random.default_rng(0).permutation(len(rows))[:2000]]
    return make_pipeline(FunctionTransformer(encode), LogisticRegression(C=3)), some


def main(names):
    texts, labels = reviews()
    held = np.arange(len(texts)) % 10 == 0
    for make in (own for own in (tfidf, vectors, embeddings) if own.__name__ in names or not names):
        model, rows = make(np.flatnonzero(~held))
        train, test = list(texts[rows]), list(texts[held])
        wanted = model.fit(train, labels[rows]).predict(test)
        with tempfile.TemporaryDirectory() as folder:
            options = {"cache": Path(folder, "answers"), "max_calls": MOST_CALLS.get(make.__name__)}
            for size in (1000, 3000):
                page = rulelens.describe(model, train, size=size, **options)
                print(make.__name__, page.size, f"{(page.predict(test) == wanted).mean():.1%}")


if __name__ == "__main__":
    main(sys.argv[1:])
