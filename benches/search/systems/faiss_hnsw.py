"""FAISS's HNSW graph over float32 vectors."""

from collections.abc import Iterator
from pathlib import Path

from ..dataset import Dataset
from ..filters import Filter
from ..system import Setting, System
from .faiss_common import bitmap_selector, faiss, is_narrow, read, searcher, write

EF_SEARCH = (10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 56, 64, 80, 96, 128, 192, 256, 512, 1024)
# The walk ignores the filter, so a wider beam barely helps once few rows pass.
EF_SEARCH_NARROW_FILTER = (256, 2048)


class Hnsw(System):
    name = "FAISS HNSW16"

    def build(self, dataset: Dataset, folder: Path) -> None:
        index = faiss.index_factory(dataset.dimensions, "HNSW16", faiss.METRIC_INNER_PRODUCT)
        index.add(dataset.base)
        write(index, folder)

    def load(self, dataset: Dataset, folder: Path) -> None:
        self.index = read(folder)

    def settings(self, dataset: Dataset, where: Filter) -> Iterator[Setting]:
        selector = bitmap_selector(dataset, where)
        for ef in EF_SEARCH_NARROW_FILTER if is_narrow(dataset, where) else EF_SEARCH:
            params = faiss.SearchParametersHNSW(efSearch=ef, sel=selector)
            yield Setting(f"efSearch={ef}", searcher(self.index, params))
