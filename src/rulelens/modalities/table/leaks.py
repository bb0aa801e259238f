"""Columns that a model responds to, though it was hardly meant to."""

import re

import numpy as np

from rulelens.data.tables.codebook import Codebook
from rulelens.data.tables.date_cells import date_parts
from rulelens.modalities.table.words import text_columns
from rulelens.rules.scores import Observed

LEAK = "Was it meant to be a feature?"
LABEL_NAMES = ("label", "target")
ID_NAME = re.compile(r"(?i:(^|[^a-z])(id|index)$|^unnamed)|[a-z]I[dD]$")
FEWEST_ROWS = 30


def suspect_columns(
    codebook: Codebook, usable: np.ndarray, observed: Observed, n_classes: int
) -> list[str]:
    """A sentence for each that looks like the label or an id, or that rules cannot test."""
    labels, columns, found = observed.labels, codebook.columns, []
    for at in usable.tolist() if len(observed) >= FEWEST_ROWS else []:
        if at in columns.sources or at in columns.sources.values():
            continue
        column, values = columns.columns[at], observed.features[:, at]
        distinct, codes = np.unique(values, return_inverse=True)
        same = labels is not None and (
            len(np.unique(labels)) == len(distinct) == len(np.unique(codes * n_classes + labels))
        )
        countable = len(columns.columns) > 1 and column.kind in ("whole", "category")
        unique = countable and len(distinct) == len(values)
        responds = f"The model responds to column {column.name!r}"
        if column.kind == "category" and np.mean(values >= len(column.values)) > 0.5:
            dates = date_parts(str(codebook.categories(at).values[-1]))
            advice = " Parse its dates with pandas.to_datetime." if dates else ""
            advice += " For its words, use features='words'." * (at in text_columns(codebook))
            found.append(f"{responds}, but rules cannot test its many different values.{advice}")
        elif same or column.name.strip().lower() in LABEL_NAMES:
            found.append(f"{responds}, which looks like the label. {LEAK}")
        elif unique and (ID_NAME.search(column.name) or np.ptp(values) == len(values) - 1):
            found.append(f"{responds}, which looks like an id. {LEAK}")
    return found
