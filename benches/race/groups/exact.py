"""Exact search. The peers start from a float32 matrix of unit vectors."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ..case import Array, Case, K, Peer, Score, Search, Statement, Trial
from ..checks import recall, same_values
from ..nearest import faiss
from ..table import Table, rounded


def cases(t: Table) -> Iterator[Case]:
    batch_size = int(np.clip(200_000_000 // t.rows, 64, 1000))

    def single() -> Trial:
        vectors = t.draw_queries(1)
        text = "SELECT rowid, similarity FROM t SIMILAR TO VECTOR ? EXACT"
        peers = [
            Peer("NumPy", lambda: np.argpartition(t.directions @ vectors[0], -K)[-K:]),
            Peer("FAISS flat", lambda: knn(vectors, t.directions, by_product=False)),
        ]
        return Trial([Statement(text, [vectors[0]]), Search(vectors, exact=True)], peers, recall)

    def batch() -> Trial:
        vectors = t.draw_queries(batch_size)
        peer = Peer("FAISS flat", lambda: knn(vectors, t.directions, by_product=True))
        return Trial([Search(vectors, exact=True)], [peer], recall_of_each)

    def cosines() -> Trial:
        (vector,) = t.draw_queries(1)
        statement = Statement("SELECT cosine(embedding, ?) AS similarity FROM t", [vector])
        return Trial([statement], [Peer("NumPy", lambda: [t.directions @ vector])], same_values)

    def threshold() -> Trial:
        vectors = t.draw_queries(1)
        some = t.directions[t.rng.integers(t.rows, size=20_000)]
        least = rounded(np.quantile(some @ vectors[0], 0.99) - 1e-4)
        text = f"SELECT rowid, similarity FROM t SIMILAR TO VECTOR ? WHERE similarity >= {least}"
        return Trial(
            [Statement(text, [vectors[0]]), Search(vectors, k=None, min_similarity=least)],
            [Peer("NumPy", lambda: np.flatnonzero(t.directions @ vectors[0] >= least))],
            same_rows,
        )

    def ranking() -> Trial:
        (vector,) = t.draw_queries(1)
        year = t.draw_year()
        text = f"SELECT similarity, rowid FROM t SIMILAR TO VECTOR ? WHERE year = {year} LIMIT ALL"
        directions = t.in_year(t.directions, year)

        def rank() -> list[Array]:
            similarities = directions @ vector
            order = np.argsort(-similarities)
            return [similarities[order], t.rows_of(year)[order]]

        return Trial([Statement(text, [vector])], [Peer("NumPy", rank)], same_values)

    yield Case("The top 10 for one vector", single, trials=30)
    yield Case(f"The top 10 for each of {batch_size:,} vectors", batch)
    yield Case("The cosine of every row", cosines, trials=30)
    yield Case("Every row above a threshold that 1% pass", threshold, trials=30)
    yield Case("A year's rows in order of similarity", ranking)


def knn(vectors: Array, directions: Array, by_product: bool) -> Array:
    """FAISS's best rows. A matrix product is the faster for a batch, and a plain scan for one."""
    usual = faiss.cvar.distance_compute_blas_threshold
    faiss.cvar.distance_compute_blas_threshold = 0 if by_product else usual
    _, best = faiss.knn(vectors, directions, K, faiss.METRIC_INNER_PRODUCT)
    faiss.cvar.distance_compute_blas_threshold = usual
    return np.asarray(best)


def recall_of_each(ours: pa.Table, truth: Array) -> Score:
    found = ours["rowid"].to_numpy().reshape(truth.shape)
    return Score("recall", (truth[:, :, None] == found[:, None]).any(axis=2).mean(), least=0.99)


def same_rows(ours: pa.Table, truth: Array) -> Score:
    """Rounding may put a few rows on the other side of a threshold."""
    found = ours["rowid"].to_numpy()
    shared = np.isin(found, truth).sum()
    return Score("overlap", shared / max(len(found), len(truth)), least=0.95)
