"""FAISS's two ways to search among the rows of a mask. Each searches for one query on one core."""

import math
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from .case import Array, K
from .table import Table, kept

# Untyped, because the package's stubs reject the keyword constructors of its search parameters.
faiss: Any = import_module("faiss")

RECALL = 0.95


def flat(directions: Array, query: Array, ids: Array) -> Array:
    """The best of some rows, exactly, and without a copy of them."""
    scores = np.empty(K, np.float32)
    best = np.empty(K, np.int64)
    arrays = map(faiss.swig_ptr, [query, directions, ids])
    rows, axes = directions.shape
    found = map(faiss.swig_ptr, [scores, best])
    faiss.knn_inner_products_by_idx(*arrays, axes, 1, rows, len(ids), K, *found)
    return best


def selector(mask: Array) -> Any:
    return faiss.IDSelectorBitmap(np.packbits(mask, bitorder="little"))


class Ivf:
    """Uncompressed vectors, in as many lists as the square root of the rows."""

    def __init__(self, t: Table) -> None:
        self.directions = t.directions
        self.index = faiss.read_index(str(kept(t.work / "t.faiss", self._build)))

    def _build(self, path: Path) -> None:
        rows, axes = self.directions.shape
        factory = f"IVF{math.isqrt(rows)},Flat"
        index = faiss.index_factory(axes, factory, faiss.METRIC_INNER_PRODUCT)
        index.cp.max_points_per_centroid = 40
        index.train(self.directions)

        # NumPy finds the rows' lists in less time than FAISS takes.
        centres = index.quantizer.reconstruct_n()
        blocks = np.array_split(self.directions, rows // 512 + 1)
        lists = np.concatenate([(block @ centres.T).argmax(axis=1) for block in blocks])
        index.add_core(rows, faiss.swig_ptr(self.directions), None, faiss.swig_ptr(lists))
        faiss.write_index(index, str(path))

    def probes_for(self, examples: Iterable[tuple[Array, Array]]) -> int:
        """The fewest probes that reach the recall, given some queries and their true best rows.

        A row is found just if its list is probed, so that follows from the ranks of those lists.
        """
        ranks: list[int] = []
        for query, truth in examples:
            _, order = self.index.quantizer.search(query[None], self.index.nlist)
            _, lists = self.index.quantizer.search(self.directions[truth[truth >= 0]], 1)
            ranks.extend(np.argsort(order[0])[lists[:, 0]])
        return int(np.quantile(ranks, RECALL, method="higher")) + 1

    def search(self, query: Array, probes: int, among: Any) -> Array:
        params = faiss.SearchParametersIVF(nprobe=probes, sel=among)
        return np.asarray(self.index.search(query[None], K, params=params)[1][0])
