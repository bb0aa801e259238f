"""What may leave the program: nothing that fewer than five distinct samples share.

Every value, phrase, word and picture that comes from the user's data passes `is_shared` on its way
into a rule file, a model folder, an export or a report, but for examples that the user asked for.
"""

from typing import Any

FEWEST_SHARING = 5


def is_shared(count: Any) -> Any:
    """Whether something that so many distinct samples have may be written. Takes arrays too."""
    return count >= FEWEST_SHARING


def are_shared(identities: Any) -> bool:
    """Whether an array of samples' identities holds enough different ones. A few often show it."""
    parts = identities[: 10 * FEWEST_SHARING], identities
    return any(is_shared(len(set(part.tolist()))) for part in parts)
