"""A time budget."""

import math
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Deadline:
    """A moment on this process's clock. Jobs that may run elsewhere are given seconds instead."""

    end: float = math.inf

    @staticmethod
    def after(seconds: float | None) -> "Deadline":
        return NEVER if seconds is None else Deadline(time.monotonic() + seconds)

    @property
    def left(self) -> float:
        return max(0.0, self.end - time.monotonic())

    @property
    def passed(self) -> bool:
        return not self.left

    def part(self, share: float) -> "Deadline":
        """The moment at which this share of the remaining time is gone."""
        return Deadline.after(share * self.left)


NEVER = Deadline()
