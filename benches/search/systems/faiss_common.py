"""What the FAISS indexes share."""

from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import K
from ..dataset import Dataset
from ..filters import Filter
from ..system import Search

# Untyped, because the package's stubs reject the keyword constructors of its search parameters.
faiss: Any = import_module("faiss")

INDEX_FILE = "index.faiss"


def write(index: Any, folder: Path) -> None:
    faiss.write_index(index, str(folder / INDEX_FILE))


def read(folder: Path) -> Any:
    faiss.omp_set_num_threads(1)
    return faiss.read_index(str(folder / INDEX_FILE))


def is_narrow(dataset: Dataset, where: Filter) -> bool:
    """Whether so few rows pass that the query's neighbourhood may hold none of them."""
    return bool(dataset.mask(where).mean() < 0.05)


def bitmap_selector(dataset: Dataset, where: Filter) -> Any:
    """The filter's rows, or None for all. FAISS is not charged for evaluating the filter."""
    if where.sql is None:
        return None
    return faiss.IDSelectorBitmap(np.packbits(dataset.mask(where), bitorder="little"))


def searcher(index: Any, params: Any) -> Search:
    """Reuses the result arrays, which spares FAISS two allocations a call."""
    scores, ids = np.empty((1, K), np.float32), np.empty((1, K), np.int64)
    return lambda query: index.search(query[None], K, params=params, D=scores, I=ids)[1]
