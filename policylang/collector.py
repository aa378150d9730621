"""Keeps Python's garbage collector from going over a loaded cluster again and again.

Its settings belong to the whole process. Only the call that changed one puts it back, so calls may
nest, and overlap in threads.
"""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

OBJECTS_BETWEEN_COLLECTIONS = 200_000


@contextmanager
def collector_paused() -> Iterator[None]:
    """For loading, which makes no cycles, so that every pass would be wasted."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """For runs, which make many objects and few cycles."""
    before = gc.get_threshold()[0]
    is_frequent = 0 < before < OBJECTS_BETWEEN_COLLECTIONS  # 0 turns collections off
    if is_frequent:
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        if is_frequent:
            gc.set_threshold(before)
