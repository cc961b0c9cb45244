"""USearch's HNSW graph. Its Python binding has no filters."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from usearch.index import Index

from ..arrays import K
from ..dataset import Dataset
from ..filters import Filter
from ..system import Setting, System

EXPANSIONS = (10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 64, 96, 128, 256, 512)
INDEX_FILE = "index.usearch"


class Usearch(System):
    name = "USearch"
    max_rows = 2_000_000

    def build(self, dataset: Dataset, folder: Path) -> None:
        index = _empty_index(dataset)
        index.add(np.arange(dataset.rows), dataset.base)
        index.save(str(folder / INDEX_FILE))

    def load(self, dataset: Dataset, folder: Path) -> None:
        self.index: Any = _empty_index(dataset)
        self.index.load(str(folder / INDEX_FILE))

    def settings(self, dataset: Dataset, where: Filter) -> Iterator[Setting]:
        if where.sql is not None:
            return
        search = self.index.search
        for expansion in EXPANSIONS:
            self.index.expansion_search = expansion
            yield Setting(f"expansion={expansion}", lambda q: search(q, K, threads=1).keys)


def _empty_index(dataset: Dataset) -> Index:
    return Index(ndim=dataset.dimensions, metric="l2sq", dtype="f16", connectivity=16)
