"""How many texts the model is asked about, which is settled before it is asked about any."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rulelens.features.words import reach
from rulelens.options import whole
from rulelens.runtime.progress import announce

# Calls for each of the user's texts, unless they set a limit.
CALLS_FOR_A_TEXT = 8
# More copies than this, or more characters in them, hardly sharpen the words' effects.
MOST_COPIES, MOST_CHARACTERS = 100_000, 30_000_000
# Of a tight budget, the share for real texts. Copies tell more, but the scores need real ones.
REAL_SHARE = 0.2
# Texts for the model's fingerprint.
WITNESSES = 4
FEWEST_CALLS = 100
# Finding where the model stops reading may take a tenth of the calls.
FEWEST_CALLS_FOR_REACH = 10 * reach.CALLS


@dataclass(frozen=True, eq=False)
class Budget:
    """The model is asked about some `rows` of the `texts`, and about so many `copies` of them."""

    texts: Sequence[str]
    rows: np.ndarray
    copies: int
    calls: int
    longest: list[str]
    """The texts that show how far it reads, if that is worth the calls."""

    @staticmethod
    def of(texts: Sequence[str], limit: int | None, surely_read: int = 0) -> "Budget":
        """The model is taken to read texts of `surely_read` characters to their end."""
        distinct = list(dict.fromkeys(texts))
        length = 1 + sum(map(len, distinct)) // len(distinct)
        useful = min(MOST_COPIES, MOST_CHARACTERS // length)
        most = min(CALLS_FOR_A_TEXT * len(distinct), len(distinct) + useful)
        most = most if limit is None else whole("max_calls", limit, FEWEST_CALLS)
        most, longest = max(most, 2 * WITNESSES), reach.longest(distinct)
        long = len(longest) == reach.TRIED and len(longest[0]) > surely_read
        longest = longest if long and most >= FEWEST_CALLS_FOR_REACH else []
        most -= (probes := reach.CALLS * bool(longest))
        count = min(len(distinct), max(int(REAL_SHARE * most), most - useful))
        asked = {distinct[at] for at in np.random.default_rng(0).permutation(len(distinct))[:count]}
        rows = np.flatnonzero([text in asked for text in texts])
        count = min(count, most - WITNESSES)
        copies = min(most - count - WITNESSES, useful)
        return Budget(texts, rows, copies, count + copies + probes + WITNESSES, longest)

    @property
    def asked(self) -> list[str]:
        return [self.texts[at] for at in self.rows]

    def tell(self, known: int = 0, note: str = "") -> None:
        real, given = len(set(self.asked)), len(set(self.texts))
        own = f"your {given:,}" if real == given else f"{real:,} of your {given:,}"
        announce(
            f"The model will be asked about at most {self.calls:,} texts: {own}, and copies with "
            "words swapped. max_calls sets another limit."
            + f" The cache has {known:,} answers already." * bool(known)
            + note
        )
