"""The papers' figures. `published.json` has them as printed: a mean, then its deviation.

The text paper is G. Bologna, "A Simple Convolutional Neural Network with Rule Extraction". The
image paper is G. Bologna and S. Fossati, "A Two-Step Rule-Extraction Technique for a CNN".
"""

import json
from pathlib import Path

PUBLISHED: dict[str, dict[str, dict[str, str]]] = json.loads(
    Path(__file__).with_suffix(".json").read_text("utf-8")
)


def published_mean(table: str, row: str, measure: str) -> float | None:
    printed = PUBLISHED[table][row].get(measure)
    return None if printed is None else float(printed.split()[0])
