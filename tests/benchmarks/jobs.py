"""Jobs of known length and size, apart from the tests so that other processes load fast."""

import os
import time

import numpy as np


def sleeping(clock, before=0.0, during=0.0, after=0.0):
    time.sleep(before)
    clock.time(lambda: time.sleep(during), repeat_if_short=False)
    time.sleep(after)
    return os.environ["OMP_NUM_THREADS"]


def endless(clock, note):
    note.write_text(f"{os.getpid()}\n{clock.folder}")
    clock.time(lambda: time.sleep(600))


def allocating(clock):
    np.ones(300_000_000, np.uint8)
    clock.time(lambda: np.ones(100_000_000, np.uint8).size)


def failing(clock):
    raise ValueError("no rules")
