"""Exact nearest neighbours by float32 brute force."""

import numpy as np

from .arrays import Floats, Ids, K, Mask

BLOCK_ROWS = 4096


def exact_neighbours(base: Floats, queries: Floats, mask: Mask) -> Ids:
    """For each query, the K rows under `mask` with the greatest dot product, best first."""
    rows = np.flatnonzero(mask)
    best_scores = np.full((len(queries), K), -np.inf, np.float32)
    best_ids = np.full((len(queries), K), -1, np.int64)
    for start in range(0, len(rows), BLOCK_ROWS):
        ids = rows[start : start + BLOCK_ROWS]
        scores = queries @ base[ids].T
        improved = np.flatnonzero(scores.max(axis=1) > best_scores.min(axis=1))
        pool_scores = np.hstack([best_scores[improved], scores[improved]])
        pool_ids = np.hstack([best_ids[improved], np.broadcast_to(ids, (len(improved), len(ids)))])
        top = np.argpartition(pool_scores, -K, axis=1)[:, -K:]
        best_scores[improved] = np.take_along_axis(pool_scores, top, axis=1)
        best_ids[improved] = np.take_along_axis(pool_ids, top, axis=1)
    return np.take_along_axis(best_ids, np.argsort(-best_scores, axis=1), axis=1)
