"""FAISS's exact scan of a list of ids, for narrow filters. Making the list is not timed."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..dataset import Dataset
from ..filters import Filter
from ..system import Setting, System
from .faiss_common import faiss, is_narrow, read, searcher, write


class Flat(System):
    name = "FAISS Flat, given the matching ids"

    def build(self, dataset: Dataset, folder: Path) -> None:
        index = faiss.IndexFlatIP(dataset.dimensions)
        index.add(dataset.base)
        write(index, folder)

    def load(self, dataset: Dataset, folder: Path) -> None:
        self.index = read(folder)

    def settings(self, dataset: Dataset, where: Filter) -> Iterator[Setting]:
        if is_narrow(dataset, where):
            selector = faiss.IDSelectorArray(np.flatnonzero(dataset.mask(where)))
            yield Setting("exact", searcher(self.index, faiss.SearchParameters(sel=selector)))
