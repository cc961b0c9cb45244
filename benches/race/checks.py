"""Ways to compare LandQL's rows with a peer's answer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from .case import Array, Score

# LandQL stores an axis in 16 bits, and the peers in 32.
TOLERANCE = 2e-4

# A sample of queries has an error of its own, so this is below the recall that is promised.
LEAST_RECALL = 0.9


def agreement(is_same: object) -> Score:
    return Score("same", float(bool(is_same)), least=1)


def close(ours: Any, theirs: Any) -> bool:
    if np.shape(ours) != np.shape(theirs):
        return False
    return bool(np.allclose(ours, theirs, TOLERANCE, TOLERANCE, equal_nan=True))


def numbers(table: pa.Table) -> list[Array]:
    """The columns as floats. Any text must be digits."""
    return [column.cast(pa.float64(), safe=False).to_numpy() for column in table.columns]


def same_values(ours: pa.Table, theirs: pa.Table | Sequence[Array]) -> Score:
    """Each column has the same values, in any order."""
    own = numbers(ours)
    other = numbers(theirs) if isinstance(theirs, pa.Table) else theirs
    is_same = (close(np.sort(a), np.sort(b)) for a, b in zip(own, other, strict=True))
    return agreement(len(own) == len(other) and all(is_same))


def same_order(ours: pa.Table, theirs: pa.Table) -> Score:
    """The last column, which is the sort's key, is the same. Rows that tie in it may differ."""
    return agreement(close(numbers(ours)[-1], numbers(theirs)[-1]))


def same_count(ours: pa.Table, count: int) -> Score:
    """The first cell is the number of rows that the peer wrote or found."""
    return agreement(ours[0][0].as_py() == count)


def recall(ours: pa.Table, truth: Array) -> Score:
    """The share of the true rowids that were found. FAISS pads those with -1."""
    truth = truth[truth >= 0]
    found = np.isin(truth, ours["rowid"].to_numpy()).mean() if len(truth) else len(ours) == 0
    return Score("recall", float(found), least=LEAST_RECALL)


def has_rows(ours: pa.Table, _: object) -> Score:
    """For work that has no peer."""
    return Score("answered", float(len(ours) > 0), least=1)
