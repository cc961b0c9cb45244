"""SymphonyQG from rabitqlib: a graph that keeps each node's neighbours as codes. No filters."""

from collections.abc import Iterator
from pathlib import Path

from rabitqlib import SymqgIndex

from ..arrays import K
from ..dataset import Dataset
from ..filters import Filter
from ..system import Search, Setting, System

EF_SEARCH = (10, 12, 14, 16, 18, 20, 22, 24, 28, 32, 40, 48, 64, 96, 128, 256, 512)
INDEX_FILE = "index.symqg"


class SymphonyQg(System):
    name = "rabitqlib SymphonyQG"
    max_rows = 2_000_000

    def build(self, dataset: Dataset, folder: Path) -> None:
        index = SymqgIndex(dataset.dimensions, max_degree=32, metric="l2", seed=0)
        index.add(dataset.base)
        index.save(folder / INDEX_FILE)

    def load(self, dataset: Dataset, folder: Path) -> None:
        self.index = SymqgIndex.load(folder / INDEX_FILE)

    def settings(self, dataset: Dataset, where: Filter) -> Iterator[Setting]:
        if where.sql is None:
            for ef in EF_SEARCH:
                yield Setting(f"ef={ef}", self._searcher(ef))

    def _searcher(self, ef: int) -> Search:
        search = self.index.search
        return lambda query: search(query[None], K, ef)[0]
